from pathlib import Path

import click


@click.command()
@click.argument("folder", required=False, type=click.Path(exists=True, path_type=Path))
def command(folder: Path | None) -> None:
    """Show which exercises you have passed.

    \b
    Example:
      labkit progress my-spark-course
    """
    from labkit.classroom import workspace

    for line in workspace.progress_lines(workspace.locate(folder)):
        click.echo(line)
