"""The command line. Each command imports what it needs, so that ranks start quickly."""

from pathlib import Path
from typing import Annotated

import typer

from distfv import __version__
from distfv.parallel.world import World, check_launcher

app = typer.Typer(
    help="Finite-volume solvers for CPUs and GPUs. Every command also runs under mpirun.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Case = Annotated[str, typer.Argument(help="A case file, or the name of a built-in example.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a key, as in time.end=60."),
]
BackendName = Annotated[str, typer.Option("--backend", help="auto, cpu, cuda, hip or opencl.")]


def _world() -> World:
    check_launcher()
    return World()


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"distfv {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def run(
    case: Case,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", help="The folder for results. Default: CASE-results."),
    ] = None,
    overrides: Overrides = None,
    backend: BackendName = "auto",
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace earlier results.")
    ] = False,
) -> None:
    """Run a case."""
    from distfv.cli.run import Request, run_case

    folder = output or Path(f"{Path(case).stem}-results")
    run_case(_world(), Request(case, folder, overrides or [], backend, overwrite))


@app.command()
def check(case: Case, overrides: Overrides = None) -> None:
    """Read and validate a case without stepping, and describe it."""
    from distfv.cli.check import check_case

    check_case(_world(), case, overrides or [])


@app.command()
def example(
    name: Annotated[str | None, typer.Argument(help="The example to write out.")] = None,
    folder: Annotated[Path | None, typer.Argument(help="Where. Default: ./NAME")] = None,
) -> None:
    """List the built-in examples, or write one out to edit."""
    from distfv.examples import titles, write_example

    world = _world()
    with world.together():
        if name is None:
            print(*(f"{key:12}{title}" for key, title in titles().items()), sep="\n")
        elif world.is_root:
            print(f"wrote {write_example(name, folder or Path(name))}")


@app.command()
def plot(folder: Annotated[Path, typer.Argument(help="A folder of results.")]) -> None:
    """Draw pictures of a finished or running job, into its folder."""
    world = _world()
    with world.together():
        if world.is_root:
            from distfv.io.folder import Folder
            from distfv.io.pictures import draw

            print(*(f"wrote {path}" for path in draw(Folder(folder))), sep="\n")


@app.command()
def selftest(backend: BackendName = "auto") -> None:
    """Check MPI, the launcher and the devices against known answers."""
    from distfv.cli.selftest import run_selftest

    run_selftest(_world(), backend)


@app.command()
def bench(
    name: Annotated[
        str | None, typer.Argument(help="shallow-water, flood or copy. Default: all.")
    ] = None,
    cells: Annotated[
        int | None, typer.Option(min=1, help="The number of cells, over all ranks.")
    ] = None,
    backend: BackendName = "auto",
    precision: Annotated[str | None, typer.Option(help="double or single.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Measure throughput."""
    from distfv.cli.bench import run_benchmarks

    run_benchmarks(_world(), name, cells, backend, precision, as_json)
