import click


@click.command(context_settings={"ignore_unknown_options": True}, options_metavar="")
@click.argument("words", nargs=-1, type=click.UNPROCESSED, metavar="[SPARK OPTIONS]")
def command(words: tuple[str, ...]) -> None:
    """Open the pyspark shell with labkit's settings.

    The options are pyspark's, such as --master, --driver-memory and --conf.

    \b
    Example:
      labkit shell --master 'local[2]'
    """
    from labkit.driver.commands import shell
    from labkit.spark.settings import parse_options

    asked, rest = parse_options(words)
    if rest:
        raise click.UsageError(f"The shell runs no script. Try: labkit submit {rest[0]}")
    shell(asked)
