from support.cli import run_cli
from support.devices import device_fixture

from anyspv.runtime import selftest

device = device_fixture()


def test_every_device_passes(device):
    done = run_cli("selftest", "--device", device.name, "--json")
    results = {each["name"]: each for each in done.json["tests"]}
    assert (done.status, [each for each in results.values() if each["result"] == "miss"]) == (0, [])
    assert sum(each["result"] == "pass" for each in results.values()) >= (len(results) if device.is_host else 30)


def test_a_miss_is_named_and_fails(monkeypatch):
    cases = {
        "wrong": selftest.Case("out[i] = i == 5;", 0),
        "silent": selftest.Case("", 0, printed="text"),
        "lacking": selftest.Case("", 0, "cl_khr_nothing"),
    }
    monkeypatch.setattr(selftest, "_cases", lambda: cases)
    done = run_cli("selftest")
    assert done.status == 1
    assert "work-item 5 has 1, not 0" in done.out and "0 pass, 2 miss, 1 absent" in done.out
