"""Jobs on a whole collection: tables of neighbors, a review of a store, and splitting trays of specimens.

Each job is imported from its own module, so that a command loads only what it needs.
"""
