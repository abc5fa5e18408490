from pathlib import Path

import click


@click.command()
@click.argument("path", metavar="ASSIGNMENT", type=click.Path(dir_okay=False, path_type=Path))
@click.argument("workspace", required=False, type=click.Path(path_type=Path))
@click.option(
    "--example",
    metavar="NAME",
    help="First write ASSIGNMENT as a copy of wordcount-pagerank, bigrams or capstone.",
)
def command(path: Path, workspace: Path | None, example: str | None) -> None:
    """Check an assignment, and export it for students.

    ASSIGNMENT is a TOML file. WORKSPACE is a new folder or a zip, and gets the blank notebooks
    and scripts, with no secret, hidden input or solution.

    \b
    Examples:
      labkit assign --example wordcount-pagerank hw1.toml
      labkit assign hw1.toml hw1.zip
    """
    from labkit.grading import export
    from labkit.grading.assignment import settings

    if example:
        settings.copy_example(example, path)
    loaded = settings.load(path)
    click.echo("\n".join(export.outline(loaded)))
    if workspace:
        export.export(loaded, workspace)
        click.echo(f"\nWrote {workspace}. Give it to your students.", err=True)
    else:
        click.echo(f"\nTo export it: labkit assign {path} {path.stem}.zip", err=True)
