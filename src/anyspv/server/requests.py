"""Answer the requests of native/common/server.h. Each reply starts with an Outcome and a log."""

import contextlib
import json
import os
import struct
from collections.abc import Callable, Iterable

from anyspv.adapters.cpu.guessing import Made
from anyspv.errors import ArgumentError, Error, printable
from anyspv.llvm import printing
from anyspv.server import binaries, programs
from anyspv.server.executables import executable
from anyspv.server.memory import forget
from anyspv.server.messages import Item, Outcome, Reader, Request, encoded


def _done(*items: Item, log: str = "") -> bytes:
    return encoded([Outcome.DONE, log, *items])


def _with_binary(binary: binaries.Binary, log: str = "") -> bytes:
    return _done(binary.stage, binaries.encode(binary), log=log)


def _inspect_spirv(request: Reader) -> bytes:
    constants = programs.module_of(request.data()).spec_constants
    return _done(len(constants), *(word for constant in constants for word in (constant.spec_id, constant.type.size)))


def _inspect_binary(request: Reader) -> bytes:
    binary = binaries.decode(request.data())
    programs.module_of(binary.spirv)
    return _done(binary.stage)


def _each(request: Reader) -> Iterable[int]:
    return range(request.word())


def _compile_source(request: Reader) -> bytes:
    with contextlib.suppress(OSError):  # the host's folder may be gone
        os.chdir(request.data())
    try:
        options, text = request.text(), request.data()
        headers = [(request.text(), request.data()) for _ in _each(request)]
        return _with_binary(*programs.compile_source(text, options, headers))
    finally:
        os.chdir("/")


def _constants(request: Reader) -> dict[int, bytes]:
    return {request.word(): request.data() for _ in _each(request)}


def _compile_spirv(request: Reader) -> bytes:
    options, spirv = request.text(), request.data()
    return _with_binary(programs.compile_spirv(spirv, options, _constants(request)))


def _link(request: Reader) -> bytes:
    options = request.text()
    return _with_binary(programs.link([binaries.decode(request.data()) for _ in _each(request)], options))


def _describe(request: Reader) -> bytes:
    return _done(*executable(request.data()).description())


def _form(request: Reader) -> bytes:
    binary, name, is_ripe, shape, facts = request.data(), request.text(), request.word(), request.word(), request.data()
    program, words = executable(binary), memoryview(facts).cast("Q").tolist()
    loaded = [Made.from_json(made) for made in iter(request.data, b"")][::-1]
    reply = _done(*program.form(name, bool(is_ripe), words, loaded))
    if is_ripe and program.keep_winner(name, words, shape):  # then a first launch like this one has another reply
        forget(encoded([Request.COMPILE_FORM, binary, name, 0, 0, facts, ""]))
    return reply


def _print(request: Reader) -> bytes:
    formats = json.loads(request.data())
    return _done(printing.render(request.data(), formats))


def _faults(request: Reader) -> bytes:
    inspector = executable(request.data()).inspector(request.text())
    return _done(log="".join(inspector.news(*(memoryview(request.data()).cast("Q") for _ in range(2)))))


def _describe_driver(request: Reader) -> bytes:
    from anyspv.server.drivers import Driver
    from anyspv.server.facts import taken_by

    sets, extensions, capabilities = taken_by(Driver(request).environment)
    return _done(len(sets), *sets, len(extensions), *extensions, struct.pack(f"{len(capabilities)}I", *capabilities))


def _fit_to_drivers(request: Reader) -> bytes:
    from anyspv.server.drivers import Driver, fitted_to

    drivers = [Driver(request) for _ in _each(request)]
    is_whole, options, spirv = bool(request.word()), request.text(), request.data()
    return _done(drivers[0].options(options), fitted_to(drivers, spirv, _constants(request), is_whole))


_ANSWERS: dict[Request, Callable[[Reader], bytes]] = {
    Request.INSPECT_SPIRV: _inspect_spirv,
    Request.INSPECT_BINARY: _inspect_binary,
    Request.COMPILE_SOURCE: _compile_source,
    Request.COMPILE_SPIRV: _compile_spirv,
    Request.LINK: _link,
    Request.DESCRIBE: _describe,
    Request.COMPILE_FORM: _form,
    Request.RENDER_PRINTED: _print,
    Request.DESCRIBE_DRIVER: _describe_driver,
    Request.FIT_TO_DRIVERS: _fit_to_drivers,
    Request.RENDER_FAULTS: _faults,
}


def answer(message: bytes) -> bytes:
    request = Reader(message)
    try:
        return _ANSWERS[Request(request.word())](request)
    except Error as error:
        is_about_options = isinstance(error, ArgumentError) and error.place == "options"
        return encoded([Outcome.BAD_OPTIONS if is_about_options else Outcome.FAILED, f"{error}\n"])
    except Exception as error:  # the host shows no traceback, and goes on
        cause = f"anyspv's compiler failed\n  cause: {printable(repr(error))}\n  remedy: report this, with the kernel\n"
        return encoded([Outcome.FAILED, cause])
