"""Questions about the current GPU, or about $CUTE_TARGET."""

from ....operators import device_or_env_supports, device_or_env_target_sm

__all__ = ["device_or_env_supports", "device_or_env_target_sm"]
