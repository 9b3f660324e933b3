"""What an operator says about itself."""

from ....operators import Metadata
from .design import *

OperatorMetadata = Metadata
