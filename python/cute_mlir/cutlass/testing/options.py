"""The options by which a program's user chooses its random inputs."""

import argparse

from ...tracing.numeric import Integer


def add_tensor_init_args(parser: argparse.ArgumentParser, supports_int_dtypes: bool = True) -> None:
    only = "; only for floats" * supports_int_dtypes
    parser.add_argument("--init_normal", action="store_true", help=f"draw normal inputs{only}")
    parser.add_argument("--normal_mean", type=float, default=0.0, help="their mean")
    parser.add_argument("--normal_std", type=float, default=1.0, help="their standard deviation")


def validate_tensor_init_args(args: argparse.Namespace, parser: argparse.ArgumentParser) -> None:
    if not args.init_normal and (args.normal_mean, args.normal_std) != (0, 1):
        parser.error("--normal_mean and --normal_std need --init_normal")
    if args.normal_std <= 0:
        parser.error("--normal_std must be positive")
    types = (getattr(args, name, object) for name in ("ab_dtype", "a_dtype", "b_dtype"))
    if args.init_normal and any(issubclass(dtype, Integer) for dtype in types):
        parser.error("--init_normal is for inputs of floats")
