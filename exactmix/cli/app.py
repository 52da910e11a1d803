"""The entry point: it runs one command, and turns how that ended into an exit code.

Only the module of the command that was asked for is imported, so that starting is quick. For the same reason,
each command imports the engine inside its function.
"""

import gc
import io
import json
import os
import sys
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from exactmix.errors import ExactmixError, InputError, UndecidedError, quoted, safe, suggestion
from exactmix.files import FORMAT
from exactmix.version import __version__

DONE, VIOLATION, BAD_INPUT, UNDECIDED = 0, 1, 2, 3
FAULT = 70  # EX_SOFTWARE of sysexits.h.
INTERRUPTED, BROKEN_PIPE, TERMINATED = 130, 141, 143  # 128 plus the signal's number, as a shell reports it.


class Command(NamedTuple):
    """A command is the function of its name in `module`, under `exactmix.cli`."""

    module: str
    summary: str


COMMANDS = {
    "verify": Command("catalogue", "Check the paper's results, and write the report"),
    "claims": Command("catalogue", "List the catalogue, or show one claim"),
    "analyze": Command("analyze", "Mixing time, stationary law, ln Z, gap and conductance of a model"),
    "compare": Command("tables", "Compare samplers on a model, in steps and in unit updates"),
    "matrix": Command("matrix", "Write a model's full transition matrix"),
    "convert": Command("convert", "Map between Ising, Boltzmann and RBM form"),
    "check": Command("counterexamples", "Check a claim or a formula on one model"),
    "hunt": Command("counterexamples", "Search for a counterexample to a claim, or for a best constant"),
    "prove": Command("counterexamples", "Prove a claim over a range, or find exactly where it fails"),
    "replay": Command("counterexamples", "Recompute a witness"),
    "sweep": Command("tables", "Tabulate and plot quantities over a parameter"),
    "derive": Command("tables", "Give Z, the gap and the like in closed form, over a range"),
}

_LISTED = "\n".join(f"  {name:<9}{command.summary}" for name, command in COMMANDS.items())
HELP = f"""\
Usage: exactmix COMMAND [OPTIONS]

Certified mixing times of small Gibbs samplers, and a checker for the theorems about them.

Commands:
{_LISTED}

Examples:
  exactmix verify
  exactmix analyze '[[10, -10], [-10, 10]]'
  exactmix compare '[[4, -4], [-4, 4]]'
  exactmix check corollary-5 '[[0.1]]' --eps 0.01
  exactmix hunt 'lambda2 <= norm2(W)**2 / 20'
  exactmix prove 'gap <= 4*exp(-r)' '[[r, -r], [-r, r]]' --vary r=0:10

`exactmix COMMAND --help` lists a command's options, and each takes --json. `--version` gives the version.
Exit codes: 0 done, 1 a violation or a surprise, 2 bad input or over a limit, 3 undecided, 70 a bug."""


def main() -> NoReturn:
    """Run the command line of this process, and exit."""
    _reopen_closed_streams()
    output = _guarded(sys.stdout)
    sys.stdout, sys.stderr = output, _guarded(sys.stderr)
    gc.disable()  # Until the command is loaded: imports make no garbage, and looking for it slows them.
    code = run(sys.argv[1:])
    output.flush()
    if output.failure is not None and code != FAULT:
        if isinstance(output.failure, BrokenPipeError):
            code = BROKEN_PIPE
        else:
            code = _fail(f"cannot write to standard output: {output.failure.strerror}", BAD_INPUT, ())
    gc.freeze()  # Nor is it worth collecting on the way out.
    sys.exit(code)


def run(arguments: Sequence[str]) -> int:
    """Run one command line, and return its exit code."""
    if not arguments or arguments[0] in ("-h", "--help", "help"):
        print(HELP)
        return DONE
    if arguments[0] == "--version":
        print(__version__)
        return DONE
    try:
        return _dispatch(arguments[0], arguments[1:])
    except KeyboardInterrupt:
        return _fail("interrupted", INTERRUPTED, arguments)
    except UndecidedError as error:
        return _fail(f"undecided: {error}", UNDECIDED, arguments)
    except ExactmixError as error:
        return _fail(str(error), BAD_INPUT, arguments)
    except MemoryError:
        return _fail("the machine ran out of memory; lower --max-memory", BAD_INPUT, arguments)
    except Exception as error:
        return _fail(_request_to_report(error), FAULT, arguments)


def _request_to_report(error: Exception) -> str:
    """Return the message for an unexpected exception, with the last places in our code that it passed."""
    package = Path(__file__).parents[1]
    ours = [
        f"{Path(frame.filename).relative_to(package).as_posix()}:{frame.lineno}"
        for frame in traceback.extract_tb(error.__traceback__)
        if Path(frame.filename).is_relative_to(package)
    ]
    return (
        f"internal fault: {type(error).__name__}: {str(error)[:300]}\n"
        f"This is a fault in exactmix {__version__}, and says nothing about your model or claim. "
        f"Please report it, with the command, its input and this place: {' > '.join(ours[-3:])}"
    )


def _dispatch(name: str, arguments: Sequence[str]) -> int:
    """Parse the arguments by the signature of the command's function, and call it."""
    if name not in COMMANDS:
        raise InputError(f"{_unknown(name, 'a command', list(COMMANDS))} See `exactmix --help`.")
    _require_whole_model(arguments)
    from cyclopts import App, CycloptsError, Parameter, UnusedCliTokensError

    app = App(
        name=f"exactmix {name}",
        default_command=getattr(import_module(f"exactmix.cli.{COMMANDS[name].module}"), name),
        default_parameter=Parameter(negative=()),
        version_flags=(),
        help_format="markdown",
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    if not gc.isenabled():
        gc.freeze()
        gc.enable()
    try:
        return int(app(list(arguments), print_error=False, exit_on_error=False) or 0)
    except CycloptsError as error:
        # MODEL may be "-", so a misspelt option before it would be taken for the model.
        known = {option for argument in app.assemble_argument_collection() for option in argument.names}
        typed = (argument.partition("=")[0] for argument in arguments if argument.startswith("--"))
        unknown = [option for option in typed if option not in known and option != "--"]
        if unknown:
            cause = _unknown(unknown[0], "an option", sorted(known))
        elif isinstance(error, UnusedCliTokensError) and error.unused_tokens:
            cause = (
                f"{quoted(error.unused_tokens[0])} is one argument too many. Put quotes around a formula or "
                "a matrix, and repeat an option for each of its values."
            )
        else:
            cause = f"{str(error).rstrip().rstrip('.')}."
        raise InputError(f"{cause} See `exactmix {name} --help`.") from None


def _require_whole_model(arguments: Sequence[str]) -> None:
    """Refuse an inline model that the shell has split, whose pieces would pass for options or checkpoints."""
    opened = [each.count("[") - each.count("]") for each in arguments]
    for k, each in enumerate(arguments):
        if each.startswith(("[", "{")) and opened[k] > 0 > min(opened[k:]):
            raise InputError(f"the model stops at {quoted(each)}: put quotes around the whole of it")


def _unknown(word: str, kind: str, known: Sequence[str]) -> str:
    return f"{quoted(word)} is not {kind}{suggestion(word, known) or '.'}"


def _fail(message: str, code: int, arguments: Sequence[str]) -> int:
    """Print an error, and return `code`. It uses no library, as the error may be that one is missing."""
    print(safe(f"exactmix: {message}", keep="\n"), file=sys.stderr)
    if "--json" in arguments:
        print(json.dumps({"format": FORMAT, "error": message}, indent=1))
    return code


class _GuardedStream(io.TextIOWrapper):
    """A standard stream that may be full, or piped to a program that has left.

    It records its first failure and discards later output, so that the command still writes its files.
    """

    failure: OSError | None = None

    def write(self, text: str) -> int:
        with self._recording_failure():
            super().write(text)
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:  # type: ignore[override]
        super().writelines(takewhile(lambda _: self.failure is None, lines))

    def flush(self) -> None:
        with self._recording_failure():
            super().flush()

    @contextmanager
    def _recording_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.failure = self.failure or error
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())


def _guarded(stream: Any) -> _GuardedStream:
    return _GuardedStream(
        stream.buffer,
        stream.encoding,
        errors="backslashreplace",  # A legacy code page has no τ.
        line_buffering=stream.line_buffering,
        write_through=stream.write_through,
    )


def _reopen_closed_streams() -> None:
    """Give each closed standard stream its descriptor back, or the next file opened would take its place.

    Standard output is opened for reading, so that writing to it still fails.
    """
    streams = (("stdin", os.O_RDONLY, "r"), ("stdout", os.O_RDONLY, "w"), ("stderr", os.O_WRONLY, "w"))
    for name, access, mode in streams:
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, access)
            os.set_inheritable(descriptor, True)
            stream = os.fdopen(descriptor, mode)
            setattr(sys, name, stream)
            setattr(
                sys, f"__{name}__", stream
            )  # Without this reference, replacing the stream would close it.
