from pathlib import Path

import click


@click.command()
@click.argument("assignment", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The zip to write.  [default: NAME-autograder.zip, beside ASSIGNMENT]",
)
@click.option(
    "--visibility",
    type=click.Choice(["after_published", "after_due_date", "visible"]),
    default="after_published",
    show_default=True,
    help="When students see their marks. Until then they see the public checks.",
)
@click.option(
    "--minutes",
    type=click.IntRange(2, 40),
    default=10,
    show_default=True,
    help="The assignment's time limit on Gradescope. Marking ends a minute before it.",
)
def command(assignment: Path, output: Path | None, visibility: str, minutes: int) -> None:
    """For instructors: build a Gradescope autograder.

    \b
    Example:
      labkit gradescope hw1.toml
    """
    from labkit.grading import gradescope
    from labkit.grading.assignment import settings

    loaded = settings.load(assignment)
    output = output or assignment.with_name(f"{assignment.stem}-autograder.zip")
    gradescope.build(loaded, settings.secret_of(assignment), visibility, minutes, output)
    click.echo(output)
    click.echo("\n".join(gradescope.advice(loaded, minutes)), err=True)
