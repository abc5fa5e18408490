"""The movie pipeline behind `labkit movies`: build a catalogue, ask it things, recommend films.

To build:      lists reads IMDb's files as facts, and building makes one record of each title's.
To ask:        catalogue runs the queries and searches, and matching finds the name that was meant.
To recommend:  recommender reads MovieLens's format and trains ALS.

store saves things with a format version.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """How ALS is trained. The defaults had the least held-out error on MovieLens."""

    rank: int = 10
    iterations: int = 10
    regularisation: float = 0.15
    seed: int = 0
