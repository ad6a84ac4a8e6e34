"""anyspv devices"""

from typing import TYPE_CHECKING, Any

from anyspv.cli import parameters, shared
from anyspv.errors import DeviceError

if TYPE_CHECKING:
    from anyspv.runtime.device import Device


def _described(device: "Device") -> dict[str, Any]:
    try:
        versions, reason = sorted(device.environment.versions), ""
    except DeviceError as error:
        versions, reason = [], error.cause
    return {
        "name": device.name,
        "platform": device.platform,
        "model": device.model,
        "spirv_versions": [f"{major}.{minor}" for major, minor in versions],
        "usable": not reason,
        "reason": reason,
    }


def command(as_json: parameters.JsonOption = False) -> None:
    """List the devices that can run kernels, and say why the others cannot.

    Example: anyspv devices
    """
    from anyspv.runtime.discovery import survey

    kinds = dict(survey())
    devices = [_described(device) for found in kinds.values() if isinstance(found, list) for device in found]
    absent = {kind: found for kind, found in kinds.items() if isinstance(found, DeviceError)}
    if as_json:
        reasons = [{"kind": kind, "cause": error.cause, "remedy": error.remedy} for kind, error in absent.items()]
        shared.print_json({"devices": devices, "absent": reasons})
        return
    table = shared.table("Name", "Platform", "Device", "SPIR-V")
    for row in devices:
        versions = row["spirv_versions"]
        takes = f"{versions[0]} to {versions[-1]}" if versions else f"unusable: {row['reason']}"
        table.add_row(row["name"], row["platform"], row["model"], takes)
    console = shared.console()
    console.print(table)
    for kind, error in absent.items():
        console.print(f"No {kind} device: {error.cause}; {error.remedy}")
