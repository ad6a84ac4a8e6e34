import os
import stat

import pytest

from anyspv import cache


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ANYSPV_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def entries(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_keys_are_told_apart(monkeypatch):
    cache.store(["ab", b"c"], b"data")
    assert cache.fetch(["ab", b"c"]) == b"data"
    assert cache.fetch(["a", b"bc"]) is None
    monkeypatch.setattr(cache, "_fingerprint", lambda: "another version")
    assert cache.fetch(["ab", b"c"]) is None


def test_it_is_private(folder):
    cache.store(["key"], b"data")
    assert {stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.rglob("*"))} == {0o700, 0o600}


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda path: path.write_bytes(b""), id="empty"),
        pytest.param(lambda path: path.write_bytes(path.read_bytes()[:-1]), id="truncated"),
        pytest.param(lambda path: path.write_bytes(path.read_bytes()[:-1] + b"!"), id="changed"),
        pytest.param(lambda path: path.chmod(0o666), id="writable-by-others"),
    ],
)
def test_damage_costs_only_a_miss(folder, damage):
    cache.store(["key"], b"data")
    damage(*entries(folder))
    assert cache.fetch(["key"]) is None
    cache.store(["key"], b"data")
    assert cache.fetch(["key"]) == b"data"


def test_unwritable_folder_is_no_error(folder):
    folder.write_text("a file is in the way")
    cache.store(["key"], b"data")
    assert cache.fetch(["key"]) is None


def test_zero_turns_it_off(monkeypatch, tmp_path):
    monkeypatch.setenv("ANYSPV_CACHE", "0")
    monkeypatch.chdir(tmp_path)
    cache.store(["key"], b"data")
    assert (cache.fetch(["key"]), os.listdir()) == (None, [])


def test_it_is_bounded_and_spares_other_files(folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 64_000)
    folder.mkdir()
    (folder / "notes.txt").write_text("mine")
    for number in range(200):
        cache.store([str(number)], bytes(1000))
    assert 32_000 < sum(path.stat().st_size for path in entries(folder)) <= 64_000
    assert cache.fetch(["199"]) == bytes(1000)
    assert (folder / "notes.txt").read_text() == "mine"
