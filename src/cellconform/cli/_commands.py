"""The commands: each checks its paths, calls the library and saves."""

import warnings
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

import cellconform as cc

from .._files import replacing
from ._audit import audit
from ._options import EXISTING, NEW_FILE, chosen, file_options, query_options, reference_options, source_options
from ._review import match, recalibrate, review
from ._signals import interruptible
from ._sources import Sources

DEMO_PICTURE = Path("cellconform_demo.png")


class _OneLineErrors(click.Group):
    """Reports bad input, bad files and warnings in one line each, without a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with interruptible(), warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: click.echo(f"Warning: {_one_line(message)}", err=True)
                return super().invoke(ctx)
        except click.UsageError as error:
            raise click.UsageError(error.format_message()) from None
        except (click.exceptions.Exit, click.Abort):
            raise
        except (ValueError, OSError, RuntimeError, MemoryError) as error:  # HDF5 and zarr's codecs raise RuntimeError
            raise click.ClickException(_one_line(error) or type(error).__name__) from error


def _one_line(message: object) -> str:
    return " ".join(str(message).split())


def _once(_: click.Context, __: click.Parameter, given: tuple[Path, ...]) -> Path | None:
    """Refuse a repeated option, of which click would silently keep the last."""
    if len(given) > 1:
        raise click.BadParameter("Give it once. To join several references, repeat --reference.")
    return given[0] if given else None


def _keep(written: Path | None, *others: object) -> None:
    """Refuse to write over a file that the command needs."""
    needed = [Path(other).expanduser().resolve() for other in others if isinstance(other, str | Path)]
    if written and written.resolve() in needed:
        raise click.UsageError(f"Writing {str(written)!r} would replace another file of this command. Pick a new name.")


def _not_data(written: Path | None, what: str) -> None:
    """Refuse to replace what looks like one of the user's datasets with something else."""
    if written and written.exists() and written.suffix.lower() in (".h5ad", ".h5mu", ".h5", ".loom", ".csv"):
        raise click.UsageError(f"{str(written)!r} exists and is named like data. End the name of {what}.")


@click.group(cls=_OneLineErrors, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(cc.__version__, prog_name="cellconform")
def main() -> None:
    """Transfer cell-type labels from a reference to a query, naming each cell as precisely as the data allow.

    Start with `cellconform demo`. Cells are read from .h5ad, .h5mu, .loom and 10x .h5 files, zarr stores, and the
    folders of Cell Ranger and STARsolo.
    """


for command in (audit, match, review, recalibrate):
    main.add_command(command)


@main.command()
@click.option("-o", "--output", type=NEW_FILE, help=f"A new file for the picture. Default: {DEMO_PICTURE}.")
def demo(output: Path | None) -> None:
    """Annotate 350 blood cells, offline, and draw the result."""
    if output and output.exists():
        raise click.UsageError(f"{str(output)!r} exists already. Pick a new name for the picture.")
    picture = output or DEMO_PICTURE
    with replacing(picture) as scratch:
        from ._demo import run_demo

        click.echo(run_demo(scratch))
    click.echo(f"\nThe picture is in {picture}.")


@main.command()
@click.argument("references", metavar="[REFERENCE]...", type=EXISTING, nargs=-1)
@click.option("-o", "--output", type=NEW_FILE, required=True, help="The model file to write.")
@click.option("--no-cells", is_flag=True, help="Save parameters only, without the sample of reference cells.")
@reference_options
@source_options
@file_options
def fit(references: tuple[Path, ...], output: Path, no_cells: bool, **options: Any) -> None:
    """Fit a model on labelled cells and save it.

    \b
    Example:
      cellconform fit reference.h5ad --label-key cell_type --batch-key donor -o pbmc.cellconform
    """  # noqa: D301
    sources = Sources.taken_from(options, references)
    if not sources.count:
        raise click.UsageError("Give a REFERENCE, --census or --profiles.")
    _keep(output, *sources.paths, options["ontology"])
    _not_data(output, "a model in .cellconform")
    with replacing(output) as scratch, ExitStack() as stack:
        from ._read import Choices

        choices = Choices.taken_from(options)
        found = sources.open(stack, choices, options)
        choices.check_used()
        cc.tl.fit(found, **chosen(options)).write(scratch, cells=not no_cells)
    click.echo(f"Saved the model in {output}.")


@main.command()
@click.argument("queries", metavar="QUERY...", type=EXISTING, nargs=-1, required=True)
@click.option("--model", type=EXISTING, multiple=True, callback=_once, help="A model saved by `cellconform fit`.")
@click.option(
    "--reference", type=EXISTING, multiple=True, help="Labelled cells to fit on, in place of --model. May be repeated."
)
@click.option(
    "-o",
    "--output",
    type=NEW_FILE,
    required=True,
    help="An .h5ad, .h5mu or new .zarr (the query with the results) or a .csv (the results).",
)
@click.option("--report", type=NEW_FILE, help="Also write this HTML page.")
@click.option("--groupby", metavar="COLUMN", help="Column of the query's clusters or samples, for the report.")
@query_options
@reference_options
@source_options
@file_options
def annotate(
    queries: tuple[Path, ...],
    model: Path | None,
    reference: tuple[Path, ...],
    output: Path,
    report: Path | None,
    groupby: str | None,
    **options: Any,
) -> None:
    """Give each cell of QUERY a set of labels and a name for it. Several samples are annotated together.

    \b
    Examples:
      cellconform annotate query.h5ad --model pbmc.cellconform -o annotated.h5ad --report report.html
      cellconform annotate query.h5ad --reference reference.h5ad --label-key cell_type -o cells.csv
      cellconform annotate query.h5ad --census lung -o annotated.h5ad
      cellconform annotate run1/outs run2/outs --model pbmc.cellconform -o both.h5ad
    """  # noqa: D301
    sources = Sources.taken_from(options, reference)
    if (model is None) == (not sources.count):
        raise click.UsageError("Give either --model or --reference, --census or --profiles.")
    as_table = output.name.lower().endswith((".csv", ".csv.gz"))
    if not as_table and output.suffix.lower() not in (".h5ad", ".h5mu", ".zarr"):
        raise click.UsageError(
            f"The output must end in .h5ad, .h5mu, .zarr, .csv or .csv.gz, which {str(output)!r} does not."
        )
    as_store = output.suffix.lower() == ".zarr"
    if as_store and output.exists():
        raise click.UsageError(f"{str(output)!r} exists already. Pick a new name for the zarr store.")
    if groupby and not report:
        raise click.UsageError("--groupby has an effect only with --report.")
    needed = model, *sources.paths, options["ontology"]
    _keep(output, *needed, *(queries if len(queries) > 1 else ()))
    _keep(report, *needed, *queries, output)
    _not_data(report, "a report in .html")
    with ExitStack() as stack:  # the inputs close before the outputs take their places
        scratch = stack.enter_context(replacing(output))
        report_scratch = stack.enter_context(replacing(report)) if report else None

        from .._inputs import PLACES, group_rows, has_place, read_column
        from .._tables import tables_on_disk
        from ._read import Choices, opened
        from ._write import check_output, write_csv, write_h5ad
        from ._zarr import write_zarr

        choices = Choices.taken_from(options)
        cells = stack.enter_context(opened(*queries, choices=choices, options=options))
        source: Any = cc.read_model(model) if model else sources.open(stack, choices, options)
        choices.check_used()
        for name in choices.used.intersection(PLACES):  # joining the samples has used these already
            options[name] = (
                options[name] if not model and any(has_place(one, name, options[name]) for one in source) else None
            )
        options["query_batch_key"] = options["query_batch_key"] or cells.sample_key
        # A slip should not wait for the end of the run.
        if groupby:
            read_column(cells.adata.obs, groupby, "--groupby")
            group_rows(cells.adata, groupby)
        if not as_table:
            check_output(cells, output)
        stack.enter_context(tables_on_disk(scratch.with_name("tables")))
        cc.tl.annotate(cells.adata, source, **chosen(options))
        if as_table:
            write_csv(cells.adata, options["key_added"], scratch, cells.sample_key)
        else:
            (write_zarr if as_store else write_h5ad)(cells, scratch)
        if report_scratch:
            cc.report(cells.adata, report_scratch, groupby=groupby, key=options["key_added"])
    click.echo(f"Annotated {cells.adata.n_obs:,} cells. Wrote {output}{f' and {report}' if report else ''}.")
