"""Contenders in processes of their own, which get ready at once and then take turns."""

import contextlib
import multiprocessing
from collections.abc import Callable, Collection, Mapping
from multiprocessing.connection import Connection
from typing import Any, TypeAlias

# Ends a turn with an answer, and returns when the next begins.
Reply: TypeAlias = Callable[[object], None]


def _serve(pipe: Connection, work: Callable[..., None], *args: object) -> None:
    def reply(answer: object) -> None:
        pipe.send(answer)
        pipe.recv()

    with contextlib.suppress(EOFError):
        work(reply, *args)


class Contender:
    """Starts `work(reply, *args)`, whose first reply only says that it is ready."""

    def __init__(self, work: Callable[..., None], *args: object) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs, work, *args), daemon=True)
        self.process.start()
        theirs.close()

    def turn(self) -> Any:
        self.pipe.send(None)
        return self.pipe.recv()


def take_turns(contenders: Collection[Contender], rounds: int) -> list[list[Any]]:
    return [[contender.turn() for contender in contenders] for _ in range(rounds)]


def answers(contenders: Mapping[Any, Contender], rounds: int) -> dict[Any, tuple[Any, ...]]:
    """Those of each contender, in order. Their processes end, which frees their memory."""
    for contender in contenders.values():
        contender.pipe.recv()
    by_round = take_turns(contenders.values(), rounds)
    for contender in contenders.values():
        contender.pipe.close()
    for contender in contenders.values():
        contender.process.join()
    return dict(zip(contenders, zip(*by_round, strict=True), strict=True))
