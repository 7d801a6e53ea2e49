"""The operations behind a search.

A *row* is a stored vector. A *pose* is a rotation or mirror image of a query. A *posed query* is a query in one pose,
and has the number `query · n_poses + pose`. A *point* is a short projection of a vector; `search/projection.py`
explains why the distance between two points is a lower bound on that between their vectors.
"""

#: A point's leading coordinates, its *head*, are compared for every row by a matrix product. The rest, its *tail*, is
#: read only while the row is not ruled out, `TAIL_STEP` coordinates at a time. A head's size is a multiple of this.
HEAD_STEP = 128
