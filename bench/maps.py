"""Measure relations on maps against geodesics and the clock: python -m bench.maps DATA

Times are for one core.
"""

import argparse
from pathlib import Path

import geopandas
import numpy as np
import pyproj
import shapely
from scipy.spatial import KDTree

import fhdgpu

from .measures import median_seconds, print_table

GEOD = pyproj.Geod(ellps="WGS84")
ONE_CORE = {"device": "cpu", "n_jobs": 1}
# A pair is small and distant if its centroids are this many times as far apart as its outlines reach from them.
DISTANT = 5
# The reference samples outlines at this many degrees.
SAMPLE_STEP = 0.05
# Within this many meters, the samples are too far apart to find the gap.
NARROW_GAP = 100_000


def unit_vectors(degrees):
    """Return the points of the unit sphere at (places, 2) longitudes and latitudes."""
    longitudes, latitudes = np.radians(degrees).T
    cosines = np.cos(latitudes)
    return np.column_stack([cosines * np.cos(longitudes), cosines * np.sin(longitudes), np.sin(latitudes)])


def centroid_and_reach(country):
    """Return a country's centroid in an equal-area projection around it, and its farthest vertex's distance."""
    middle = country.representative_point()
    projection = pyproj.Proj(proj="laea", lon_0=middle.x, lat_0=middle.y, ellps="WGS84")
    flat = shapely.transform(country, projection, interleaved=False)
    reach = np.hypot(*(shapely.get_coordinates(flat) - flat.centroid.coords[0]).T).max()
    return *projection(*flat.centroid.coords[0], inverse=True), reach


def bearing_errors(countries, found):
    """Return the errors in degrees of small, distant pairs, against the geodesic's bearing halfway along it."""
    a, b = np.triu_indices(len(countries), 1)
    longitudes, latitudes, reaches = np.transpose([centroid_and_reach(country) for country in countries])
    azimuths, _, lengths = GEOD.inv(longitudes[b], latitudes[b], longitudes[a], latitudes[a])
    back_azimuths = GEOD.fwd(longitudes[b], latitudes[b], azimuths, lengths / 2)[2]
    errors = np.abs((found.angle[a, b] + back_azimuths - 90) % 360 - 180)
    return errors[lengths > DISTANT * (reaches[a] + reaches[b])]


def local_gap(a, b, place):
    """Return GEOS's distance between two countries in the azimuthal equidistant projection around a place."""
    projection = pyproj.Proj(proj="aeqd", lon_0=place[0], lat_0=place[1], ellps="WGS84")
    near = shapely.clip_by_rect(shapely.boundary([a, b]), *(place - 5), *(place + 5))
    outlines = shapely.transform(shapely.segmentize(near, SAMPLE_STEP / 50), projection, interleaved=False)
    shapely.prepare(outlines)
    return shapely.shortest_line(*outlines).length


def distance_errors(countries, found, n_far=1500):
    """Return the relative errors of the pairs within 1,000 km and of some others, against sampled outlines."""
    outlines = [shapely.get_coordinates(country.boundary.segmentize(SAMPLE_STEP)) for country in countries]
    trees = [KDTree(unit_vectors(outline)) for outline in outlines]
    pairs = np.argwhere(np.triu(found.distance > 0))
    is_near = found.distance[tuple(pairs.T)] < 1e6
    errors = []
    for a, b in [*pairs[is_near], *np.random.default_rng(0).choice(pairs[~is_near], n_far, replace=False)]:
        _, nearest = trees[b].query(trees[a].data)
        lengths = GEOD.inv(*outlines[a].T, *outlines[b][nearest].T)[2]
        expected = lengths.min()
        if expected < NARROW_GAP:
            expected = local_gap(countries[a], countries[b], outlines[a][lengths.argmin()])
        errors.append(abs(found.distance[a, b] / expected - 1))
    return np.array(errors)


def accuracy(path):
    """Yield the median and the worst error of bearings and of distances between countries."""
    countries = geopandas.read_file(path).geometry
    found = fhdgpu.pairwise_relations(countries, **ONE_CORE)
    errors = bearing_errors(countries, found)
    yield "bearing", len(errors), f"{np.median(errors):.3f}°", f"{errors.max():.2f}°", "1°"
    errors = distance_errors(countries, found)
    yield "distance", len(errors), f"{np.median(errors):.4%}", f"{errors.max():.2%}", "1%"


def jagged_ring(n_vertices, x):
    """Return a polygon around (x, 0) whose radius jumps at random between 0.85 and 1.15."""
    angles = np.linspace(0, 2 * np.pi, n_vertices, endpoint=False)
    radii = np.random.default_rng(x).uniform(0.85, 1.15, n_vertices)
    return shapely.Polygon(np.column_stack([x + radii * np.cos(angles), radii * np.sin(angles)]))


def speed(path):
    """Yield the times of the countries' tables, from the file, of series of points, and of two jagged rings."""
    for max_distance, target in (0, "1 s"), (None, "6 s"):

        def table(max_distance=max_distance):
            return fhdgpu.relation_table(path, max_distance=max_distance, **ONE_CORE)

        yield f"{len(table()):,} pairs of countries", f"{median_seconds(table, least=3):.2f} s", target
    for n_rows in 10_000, 100_000:
        a, b = shapely.points(np.random.default_rng(0).uniform(-80, 80, (2, n_rows, 2)))
        seconds = median_seconds(lambda a=a, b=b: fhdgpu.relate(a, b, crs=4326, **ONE_CORE), 0)
        yield f"two series of {n_rows:,} points, row by row", f"{seconds:.2f} s", ""
    fhdgpu.relate(jagged_ring(2000, 1), jagged_ring(2000, 0), **ONE_CORE)
    for n_vertices in 10_000, 100_000:
        for x, how in (3, "apart"), (1, "overlapping"):
            a, b = jagged_ring(n_vertices, x), jagged_ring(n_vertices, 0)
            seconds = median_seconds(lambda a=a, b=b: fhdgpu.relate(a, b, **ONE_CORE), 0)
            yield f"two jagged rings of {n_vertices:,} vertices, {how}", f"{seconds:.2f} s", ""


def main():
    """Print the figures of docs/maps.md."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    path = parser.parse_args().data / "relations/countries.geojson"
    print_table(["work", "measured", "target"], speed(path))
    print_table(["error of", "pairs", "median", "worst", "target"], accuracy(path))


if __name__ == "__main__":
    main()
