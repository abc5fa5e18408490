"""GraphX for Python: property graphs, Pregel and an algorithm library, under GraphX's own names.

Read it in this order: `model` (the small types), `engine` (where things are kept and run),
`operators`, `pregel` and `lib` (one algorithm a file), and `graph`, which puts them in one class.
"""

from labkit.graph.graph import Graph
from labkit.graph.loader import GraphLoader
from labkit.graph.model import (
    Edge,
    EdgeContext,
    EdgeDirection,
    EdgeTriplet,
    PartitionStrategy,
    Superstep,
    TripletFields,
)

__all__ = [
    "Edge",
    "EdgeContext",
    "EdgeDirection",
    "EdgeTriplet",
    "Graph",
    "GraphLoader",
    "PartitionStrategy",
    "Superstep",
    "TripletFields",
]
