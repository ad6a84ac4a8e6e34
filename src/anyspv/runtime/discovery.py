"""Find devices by name. A kind's driver loads only when that kind is asked for."""

import copyreg
import importlib
import os
import reprlib
from collections.abc import Iterator

from anyspv.adapters import remote
from anyspv.environments.sources import DEVICE_KINDS
from anyspv.errors import ArgumentError, DeviceError
from anyspv.runtime.device import Device
from anyspv.runtime.locks import new_lock

_lock = new_lock()
_known: dict[str, list[Device]] = {}


def _of_kind(kind: str) -> list[Device]:
    """Raises DeviceError if the kind's package or driver is missing."""
    with _lock:
        if kind not in _known:
            if remote.is_needed(kind):
                found = importlib.import_module("anyspv.adapters.remote.client").discover(kind)
            else:
                found = importlib.import_module(f"anyspv.adapters.{kind}").discover()
            _known[kind] = [Device(kind, index, entry) for index, entry in enumerate(found)]
        return _known[kind]


def survey() -> Iterator[tuple[str, list[Device] | DeviceError]]:
    """Each kind with its devices, or with the reason why it has none."""
    for kind in DEVICE_KINDS:
        try:
            yield kind, list(_of_kind(kind)) or _none_of(kind)
        except DeviceError as error:
            yield kind, error


def devices(*, unusable: bool = False) -> list[Device]:
    """Every device that can run kernels; with `unusable`, also those that a driver lists but that cannot."""
    listed = [entry for _, found in survey() if isinstance(found, list) for entry in found]
    return [entry for entry in listed if unusable or not entry.unusable]


def default_name() -> str:
    return os.environ.get("ANYSPV_DEVICE", "").strip() or "cpu"


def is_device_name(name: str) -> bool:
    """Whether the name has the form of a device's. Loads no driver."""
    return name.partition(":")[0].strip().lower() in DEVICE_KINDS


def _none_of(kind: str) -> DeviceError:
    return DeviceError(f"no {kind} device was found", place=kind, remedy="install a driver, or use the device cpu")


def _matching(candidates: list[Device], text: str) -> list[Device]:
    if text.isdecimal() and len(text) <= 2:  # a longer number is a model, such as 4090
        return candidates[int(text) : int(text) + 1]
    by_platform = [entry for entry in candidates if text in entry.platform.casefold()]
    return by_platform + [entry for entry in candidates if text in entry.model.casefold()]


def device(name: str | Device | None = None) -> Device:
    """The device called KIND, KIND:INDEX or KIND:TEXT; by default the one in ANYSPV_DEVICE, or else `cpu`.

    TEXT is looked for in platform names, then in device names, ignoring case.
    """
    if isinstance(name, Device):
        return name
    if name is not None and not isinstance(name, str):
        raise ArgumentError(
            f"{reprlib.repr(name)} is neither a Device nor a name", place="device", remedy="try device='cpu'"
        )
    place = f"ANYSPV_DEVICE={default_name()}" if name is None else f"device {name!r}"
    kind, _, text = (part.strip() for part in (default_name() if name is None else name).casefold().partition(":"))
    if kind not in DEVICE_KINDS:
        remedy = f"start the name with one of {', '.join(DEVICE_KINDS)}; `anyspv devices` lists what is here"
        raise DeviceError(f"there is no kind of device called {kind!r}", place=place, remedy=remedy)
    candidates = _of_kind(kind)
    if not candidates:
        raise _none_of(kind)
    matches = _matching(candidates, text)
    if not matches:
        listing = "; ".join(f"{entry.name} ({entry.platform}, {entry.model})" for entry in candidates)
        raise DeviceError(f"no {kind} device matches {text!r}", place=place, remedy=f"choose one of: {listing}")
    return min(matches, key=lambda entry: bool(entry.unusable)).usable()


copyreg.pickle(Device, lambda found: (device, (found.name,)))  # it goes by name, and is found again on arrival
