"""The disk cache: what makes a hit, and that nothing in it can make a result wrong."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import poisoned

SHOW = "cute.func @main(%n = 0) {\n  cute.print(%n)\n}\n"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CUTE_CACHE_DIR", str(tmp_path / "cache/nested"))
    return tmp_path / "cache/nested"


def entries(cache):
    """A compile writes a new file, so an entry that keeps its inode was a hit."""
    return {path.name: path.stat().st_ino for path in cache.glob("*.cute-entry")}


def test_hits_and_misses(run, cache):
    run(SHOW, n=1)
    first = entries(cache)
    assert run(SHOW, n=1).stdout == "1\n"
    assert entries(cache) == first
    assert run(SHOW, n=2).stdout == "2\n"
    run(SHOW, "--check", n=1)
    run(SHOW, "--target", "sm_80", n=1)
    assert run(SHOW.replace("(%n)", "(%n + 1)"), n=1).stdout == "2\n"
    run(SHOW, "--no-cache", n=3)
    run(SHOW, n=3, env={"CUTE_CACHE_SIZE": "0"})
    assert len(entries(cache)) == 5


def test_layouts_of_equal_shape_are_told_apart(run, cache):
    view = np.lib.stride_tricks.as_strided(np.arange(3, dtype="f4"), (1, 8, 3), (12, 0, 4))
    dense = np.arange(24, dtype="f4").reshape(1, 8, 3)
    for array in (view, dense, view):
        result = run("copy.mlir", src=array, dst=poisoned(array.shape, "f4"))
        np.testing.assert_array_equal(result["dst"], array)
    assert len(entries(cache)) == 2


@pytest.mark.usefixtures("cache")
def test_imports_that_change_or_are_hidden(run):
    def write(folder, number):
        folder.mkdir(exist_ok=True)
        (folder / "part.mlir").write_text(f"cute.func @show() {{\n  cute.print({number})\n}}")

    source = 'cute.import "part.mlir"\ncute.func @main() {\n  cute.call @show()\n}'
    for folder, number in [(run.folder / "far", 1), (run.folder / "far", 2), (run.folder, 3)]:
        write(folder, number)
        for _ in range(2):
            assert run(source, "-I", run.folder / "far").stdout == f"{number}\n"


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-9], lambda data: data[:300] + b"\xa5" * 9 + data[309:]],
)
def test_a_damaged_entry_is_rebuilt(run, cache, damage):
    run(SHOW, n=1)
    (entry,) = cache.iterdir()
    good = entry.read_bytes()
    entry.write_bytes(damage(good))
    assert run(SHOW, n=1).stdout == "1\n"
    assert entry.read_bytes() == good


def test_an_entry_under_another_name_is_a_miss(run, cache):
    run(SHOW, n=1)
    run(SHOW, n=2)
    first, second = cache.iterdir()
    first.write_bytes(second.read_bytes())
    assert [run(SHOW, n=n).stdout for n in (1, 2)] == ["1\n", "2\n"]


def test_it_is_private(run, cache):
    run(SHOW)
    assert [path.stat().st_mode & 0o77 for path in (cache, *cache.iterdir())] == [0, 0]
    cache.chmod(0o777)
    assert run(SHOW, n=1).stdout == "1\n"
    assert len(entries(cache)) == 1


def test_it_is_bounded_and_drops_what_was_used_longest_ago(run, cache):
    run(SHOW, n=1)
    (kept,) = cache.iterdir()
    abandoned, foreign = cache / ".cute-1-1.tmp", cache / "notes.cute-entry"
    for path in (abandoned, foreign):
        path.write_text("half an entry")
        os.utime(path, (0, 0))
    env = {"CUTE_CACHE_SIZE": str(kept.stat().st_size * 5 // 2)}
    for n in (2, 1, 3, 1, 4):
        run(SHOW, n=n, env=env)
        assert kept.exists()
    assert len(entries(cache).keys() - {foreign.name}) == 2
    assert foreign.exists()
    assert not abandoned.exists()


def test_processes_share_it(run, cache):
    path = run.path(SHOW)
    with ThreadPoolExecutor(6) as pool:
        outputs = list(pool.map(lambda n: run(path, n=n % 2).stdout, range(12)))
    assert outputs == ["0\n", "1\n"] * 6
    assert len(list(cache.iterdir())) == 2
