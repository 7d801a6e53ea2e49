"""Compare `Layout` with grids of class counts, at finding a scene again after it was moved, scaled and rotated.

Each of the drawn scenes has the same four classes, so only their arrangement tells it from the others. A query is its
scene with every object displaced and resized a little. Run `python -m bench.layout`.
"""

import time

import cv2
import numpy as np

import fhdgpu

N_SCENES = 500
N_CLASSES = 4
SIDE = 256
CELLS = 4
N_TURNS = 32
#: The greatest shift as a fraction of the frame, factor of scale, and angle in degrees.
CHANGES = {
    "in place": (0, 1, 0),
    "shifted": (0.15, 1, 0),
    "shifted and scaled": (0.15, 1.5, 0),
    "and rotated": (0.15, 1.5, 180),
}


def draw(objects, shift=(0, 0), scale=1.0, degrees=0.0):
    """Return the label map of ellipses, each a row of x, y, two radii and an angle, after a similarity transform."""
    label_map = np.zeros((SIDE, SIDE), np.uint8)
    turn = np.exp(1j * np.radians(degrees))
    for number, (x, y, *radii, angle) in enumerate(objects):
        center = SIDE * (complex(x, y) * turn * scale + complex(*shift) + 0.5 + 0.5j)
        ellipse = (center.real, center.imag), tuple(2 * SIDE * scale * np.array(radii)), angle + degrees
        cv2.ellipse(label_map, ellipse, number % N_CLASSES + 1, cv2.FILLED)
    return label_map


def draw_query(rng, objects, max_shift, max_scale, max_degrees):
    """Return a scene whose objects have moved by about 5% of its width, and changed their radii by about 10%."""
    changed = objects + rng.normal(size=objects.shape) * (0.015, 0.015, 0, 0, 10)
    changed[:, 2:4] *= rng.lognormal(0, 0.1, (len(objects), 2))
    shift = rng.uniform(-max_shift, max_shift, 2)
    return draw(changed, shift, max_scale ** rng.uniform(-1, 1), rng.uniform(-max_degrees, max_degrees))


def grid_counts(label_map, is_centered, degrees=0.0):
    """Return each class's share of each cell. A centered grid follows the scene's centroid and radius of gyration."""
    rows, columns = np.nonzero(label_map)
    points = (columns + 1j * rows) / SIDE - (0.5 + 0.5j)
    if is_centered:
        points = (points - points.mean()) / (3 * points.std()) * np.exp(1j * np.radians(degrees))
    x, y = np.clip((np.array([points.real, points.imag]) + 0.5) * CELLS, 0, CELLS - 1).astype(int)
    bins = ((label_map[rows, columns] - 1) * CELLS + y) * CELLS + x
    return np.bincount(bins, minlength=N_CLASSES * CELLS**2) / len(bins)


def grid_distances(queries, scenes, is_rotated, is_centered):
    """Return the χ² distances between grids. For rotated queries, a centered grid tries `N_TURNS` angles."""
    rows = np.array([grid_counts(scene, is_centered) for scene in scenes])
    angles = np.arange(N_TURNS) * 360 / N_TURNS if is_rotated and is_centered else [0]
    turned = ([grid_counts(query, is_centered, angle) for query in queries] for angle in angles)
    return np.min([fhdgpu.chi2_distances(np.array(grids), rows) for grids in turned], axis=0)


def layout_distances(queries, scenes, is_rotated):
    """Return the distances between the vectors of `Layout` at its defaults."""
    fhd = fhdgpu.FHD(fhdgpu.Layout(N_CLASSES))
    invariance = "rotation" if is_rotated else "none"
    return fhd.distances(fhd.transform(queries), fhd.transform(scenes), invariance=invariance)


def main():
    """Print the percentage of queries whose nearest scene is their own, and the processor time for the last column."""
    rng = np.random.default_rng(0)
    low, high = (-0.15, -0.15, 0.02, 0.02, 0), (0.15, 0.15, 0.06, 0.06, 180)
    objects = rng.uniform(low, high, (N_SCENES, 2 * N_CLASSES, 5))
    scenes = list(map(draw, objects))
    queries = {name: [draw_query(rng, each, *change) for each in objects] for name, change in CHANGES.items()}
    methods = {
        "`Layout`": layout_distances,
        "grid on the frame": lambda *arguments: grid_distances(*arguments, is_centered=False),
        "grid on the scene": lambda *arguments: grid_distances(*arguments, is_centered=True),
    }
    print("| method |", " | ".join(CHANGES), "| seconds |")
    for method, distances in methods.items():
        rates = []
        for name, (_, _, max_degrees) in CHANGES.items():
            start = time.process_time()
            nearest = distances(queries[name], scenes, max_degrees > 0).argmin(axis=1)
            rates.append(f"{100 * np.mean(nearest == np.arange(N_SCENES)):.1f}")
        print("|", method, "|", " | ".join(rates), f"| {time.process_time() - start:.2f} |")


if __name__ == "__main__":
    main()
