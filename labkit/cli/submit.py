from pathlib import Path

import click


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """click would take the value in `--master local` for the script, so join the two."""
        joined, rest = [], list(args)
        while rest and rest[0].startswith("-"):
            word = "--conf" if rest[0] == "-c" else rest[0]
            del rest[0]
            alone = word in ("--trace", "--help", "-h") or "=" in word or not rest
            joined.append(word if alone else f"{word}={rest.pop(0)}")
        return super().parse_args(ctx, [*joined, *rest])


@click.command(
    cls=_Command,
    context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False},
    options_metavar="[OPTIONS] [SPARK OPTIONS]",
)
@click.option("--trace", is_flag=True, help="Afterwards, say what Spark did and why it was slow.")
@click.option(
    "--trace-output",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE.png",
    help="Draw that in a picture.",
)
@click.argument("words", nargs=-1, type=click.UNPROCESSED, metavar="SCRIPT [ARGUMENTS]...")
def command(trace: bool, trace_output: Path | None, words: tuple[str, ...]) -> None:
    """Run a script with spark-submit and labkit's settings.

    The options are spark-submit's, such as --master, --driver-memory, --py-files and --conf.
    Whatever follows the script goes to the script.

    \b
    Example:
      labkit submit --master 'local[4]' scripts/word_count.py book.txt
    """
    from labkit.driver.commands import submit
    from labkit.spark.settings import parse_options

    asked, rest = parse_options(words)
    if not rest:
        raise click.UsageError("Name the script to run.")
    if not (trace or trace_output):
        raise SystemExit(submit(Path(rest[0]), rest[1:], asked))
    from labkit.tracing.script import PRELUDE, traced

    with traced(asked, trace_output) as settings:
        status = submit(Path(rest[0]), rest[1:], settings, PRELUDE)
    raise SystemExit(status)
