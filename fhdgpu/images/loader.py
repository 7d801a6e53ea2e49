"""The image loader: it decodes images on all cores, batches them, and cuts out their objects."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from ..runtime import Backend, Batch, count_threads, offsets_of, pipeline, run, use_device
from .decoders import Decode, decoders
from .decoding import MAX_REDUCTION, load
from .errors import ImageError, cause_of
from .levels import ValueRanges
from .objects import Objects, check_object_settings, cut_out_objects
from .samples import ArrayBatch, ImageList, file_size, on_gpu
from .series import measure_ranges
from .stacks import ImageStack, pack

Result = TypeVar("Result")

#: The revision of the step from a file to its object, which a store records for each row. Raise it in any release
#: that gives other pixels or another object for the same file and settings: after a change to how images or masks are
#: read, or to the object finder. `extract` then describes the rows of earlier revisions again.
OBJECT_REVISION = 1

NO_OBJECT = "no object: the mask is empty, or the image is all background"
#: Roughly what one core takes to decode one byte of an image file.
SECONDS_PER_BYTE = 2e-8

# A task is the run of samples that one thread takes at a time, and so what an interrupt waits for.
_MAX_TASK_SECONDS = 0.1
_MAX_TASK_SAMPLES = 64
_TASKS_PER_THREAD = 4  # A small job is still split this finely, so that all threads end together.
_MIN_SECONDS_FOR_THREADS = 0.004  # A shorter job is done before a pool of threads has paid for its start.


class NoObjectError(ImageError):
    """An image was read, but holds no object."""


class Failure(NamedTuple):
    """An image that gave no object: its position in the input, and the OSError or ValueError that says why."""

    position: int
    error: Exception

    @property
    def cause(self) -> str:
        """Why the image failed, without its name."""
        return cause_of(self.error)


@dataclass(frozen=True)
class LoadedBatch(Generic[Result]):
    """The outcome for a run of consecutive images. Each is either in `positions` or in `failures`.

    Attributes
    ----------
    objects
        What the caller's function made of the objects, in the order of `positions`. None if there are none.
    positions : (objects,) int64
        Where each object's image is in the input.
    failures : list of Failure
    digests : (objects, 2, 16) uint8, or None
        The digests of each object's image file and mask file, if the loader was asked for them.
    """

    objects: Result
    positions: np.ndarray
    failures: list[Failure] = field(default_factory=list)
    digests: np.ndarray | None = None

    def __len__(self) -> int:
        """Return the number of images, those that failed included."""
        return len(self.positions) + len(self.failures)


class _Item(NamedTuple):
    """A sample on its way through the loader. `decoded` is None until it has been tried."""

    position: int
    sample: Any
    decoded: Any = None  # An `ImageStack`, or the exception that decoding raised.


@dataclass(frozen=True)
class Loader:
    """Turns images into batches of objects. No image's failure ends the run or shifts another's position.

    Attributes
    ----------
    object, max_side, channel_axis, device, n_jobs
        As in `FHD`.
    seconds_per_image : float
        What one core takes to process a usual image. It decides the device and the size of threads' tasks.
    gains_on_gpu : bool
        Whether `device="auto"` may move images from the host to a GPU.
    with_digests : bool
        Whether to hash each file as it is read. All images must then be files.
    with_frames : bool
        Whether to give `Objects.frames` too.
    read_labels : callable, optional
        If the images are label maps, what turns an open file or an array into a stack. It must be picklable.
    value_ranges : dict
        The levels of black and white for each series of deep images; see `levels.py`. A series that is not in it gets
        one range for each list of images.
    """

    object: str = "auto"
    max_side: int | None = 256
    channel_axis: int = -1
    device: str = "auto"
    n_jobs: int | None = None
    seconds_per_image: float = 3e-4
    gains_on_gpu: bool = True
    with_digests: bool = False
    with_frames: bool = False
    read_labels: Callable[[Any], ImageStack] | None = None
    value_ranges: ValueRanges = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_object_settings(self.object, self.max_side)

    def use_device(self, images: ImageList) -> AbstractContextManager[Backend]:
        """Choose the backend for these images, and make its device current."""
        seconds = images.count * self.seconds_per_image if self.gains_on_gpu else 0.0
        return use_device(self.device, images.template, seconds)

    def batches(
        self, images: Any, process: Callable[[Backend, Objects], Result], backend: Backend | None = None
    ) -> Iterator[LoadedBatch[Result]]:
        """Yield `process(backend, objects)` for batches of the images' objects, in order.

        `process` may run on several threads at once, and again on half of a batch that ran out of memory.
        Pass `backend` from `use_device` to go on using the device after the last batch.
        """
        images = ImageList.of(images, self.channel_axis)
        loader = self
        # An iterator cannot be read twice, so whoever passes one has to measure its ranges.
        if isinstance(images.samples, Sequence) and images.count > 1:
            loader = replace(
                self, value_ranges=measure_ranges(images.samples, self.n_jobs) | self.value_ranges
            )
        with self.use_device(images) if backend is None else nullcontext(backend) as chosen:
            yield from _LoaderPass(loader, chosen, process).batches(images)

    def batches_or_raise(
        self,
        images: Any,
        process: Callable[[Backend, Objects], Result],
        backend: Backend | None = None,
        allow_empty: bool = False,
    ) -> Iterator[LoadedBatch[Result]]:
        """Like `batches`, but raise for the first image that fails, and yield only batches with objects."""
        images = ImageList.of(images, self.channel_axis)
        for batch in self.batches(images, process, backend):
            for position, error in batch.failures:
                if not (allow_empty and isinstance(error, NoObjectError)):
                    _raise_named(error, images.name_of(position))
            if len(batch.positions):
                yield batch

    def decode(self, sample: Any, max_reduction: int = MAX_REDUCTION) -> ImageStack:
        """Decode one sample with this loader's settings."""
        return load(
            sample,
            self.channel_axis,
            self.max_side,
            max_reduction,
            self.with_digests,
            self.value_ranges,
            self.read_labels,
        )


def _raise_named(error: Exception, name: str) -> None:
    """Raise an image's error again, with the image's name and, if it has no object, with advice."""
    if isinstance(error, OSError):
        error.add_note(f"In {name}.")
        raise error
    if isinstance(error, NoObjectError):
        advice = "Without a mask, `object='whole'` takes the whole image; `on_empty='zeros'` goes on."
        raise NoObjectError(f"{NO_OBJECT}. {advice}", name)
    raise ImageError(cause_of(error), name) from error


@dataclass(frozen=True)
class _LoaderPass(Generic[Result]):
    """One pass of a loader over a list of images."""

    loader: Loader
    backend: Backend
    process: Callable[[Backend, Objects], Result]

    def batches(self, images: ImageList) -> Iterator[LoadedBatch[Result]]:
        """Yield the processed batches in order, while threads decode ahead."""
        n_threads = count_threads(self.loader.n_jobs)
        tasks = self._split_into_tasks(images, n_threads)
        with decoders(images.count, n_threads, self.loader.decode) as decode_in_process:
            decode_task = functools.partial(self._decode_task, decode_in_process)
            yield from pipeline(self.backend, decode_task, self._process, tasks, n_threads)

    def _split_into_tasks(self, images: ImageList, n_threads: int) -> Iterator[list[_Item]]:
        """Split the samples into the runs that one thread takes at a time."""
        # An array of images comes in slices that are each a full batch already.
        if isinstance(images.samples, ArrayBatch):
            max_samples = 1
        elif images.count * self.loader.seconds_per_image < _MIN_SECONDS_FOR_THREADS:
            max_samples = _MAX_TASK_SAMPLES
        else:
            max_samples = min(max(images.count // (_TASKS_PER_THREAD * n_threads), 1), _MAX_TASK_SAMPLES)
        task: list[_Item] = []
        seconds = 0.0
        for position, sample in images.numbered(self.backend.BUDGET):
            task.append(_Item(position, sample))
            seconds += self.loader.seconds_per_image + file_size(sample) * SECONDS_PER_BYTE
            if len(task) == max_samples or seconds > _MAX_TASK_SECONDS:
                yield task
                task = []
                seconds = 0.0
        if task:
            yield task

    def _decode_task(self, decode_in_process: Decode, task: list[_Item]) -> Iterator[_Item]:
        """Decode a task's samples: in this thread's decoding process if it has one, and otherwise here.

        Arrays on a GPU are left for the calling thread, which has their stream.
        """
        # A stack holds one or more consecutive images of one size, under the index of the first in the task.
        stacks = decode_in_process([item.sample for item in task])
        index = 0
        while index < len(task):
            item = task[index]
            if index in stacks:
                yield _Item(item.position, item.sample, stacks[index])
                index += len(stacks[index])
            else:
                yield item if on_gpu(item.sample) else self._decode(item)
                index += 1

    def _decode(self, item: _Item, max_reduction: int = MAX_REDUCTION) -> _Item:
        """Return the item with its pixels, or with the error that decoding raised."""
        try:
            return _Item(item.position, item.sample, self.loader.decode(item.sample, max_reduction))
        except (OSError, ValueError) as error:
            # The traceback would keep the file's bytes alive for as long as the failure is kept.
            return _Item(item.position, None, error.with_traceback(None))

    def _process(self, items: Iterable[_Item]) -> Iterator[LoadedBatch[Result]]:
        """Gather items into batches of the backend's size, and process each."""
        waiting: list[_Item] = []
        n_pixels = 0
        for item in items:
            waiting.append(self._decode(item) if item.decoded is None else item)
            if isinstance(waiting[-1].decoded, ImageStack):
                n_pixels += waiting[-1].decoded.n_pixels
            if n_pixels >= self.backend.BUDGET:
                yield from self._process_within_memory(waiting)
                waiting = []
                n_pixels = 0
        yield from self._process_within_memory(waiting)

    def _process_within_memory(self, items: list[_Item]) -> Iterator[LoadedBatch[Result]]:
        """Process the items together, or in ever smaller parts if memory runs out."""

        def attempt(span: slice) -> list[LoadedBatch[Result]]:
            """Process some of the items. `run` calls this again on halves if it raises a MemoryError."""
            batch = items[span]
            try:
                return self._process_together(batch)
            except MemoryError:
                if len(batch) > 1 or len(batch[0].decoded) == 1:
                    raise
            # One stack of several images is too large, so it is taken apart.
            stacks = enumerate(batch[0].decoded.split(), batch[0].position)
            return list(
                self._process_within_memory([_Item(position, None, stack) for position, stack in stacks])
            )

        # The items are within the budget already, so they cost nothing here: `run` only halves on failure.
        done = run(self.backend, attempt, [0] * len(items), 1)
        return itertools.chain.from_iterable(done)

    def _process_together(self, items: list[_Item]) -> list[LoadedBatch[Result]]:
        """Cut out the objects of decoded items, and run `process` on them as one batch.

        JPEGs that turn out to be reduced too far are decoded again first, which may split the batch.
        """
        failures = [Failure(item.position, item.decoded) for item in items if not _is_decoded(item)]
        decoded = [item for item in items if _is_decoded(item)]
        if not decoded:
            return [_without_objects(failures)]
        stacks = [item.decoded for item in decoded]
        counts = [len(stack) for stack in stacks]
        cut_out = functools.partial(cut_out_objects, self.backend, pack(self.backend, stacks))
        # The frames come first, since finding the objects overwrites the masks.
        frames = cut_out("whole", self.loader.max_side).pixels if self.loader.with_frames else None
        objects = replace(cut_out(self.loader.object, self.loader.max_side), frames=frames)
        # A reduction is the factor by which the JPEG decoder shrank each side. Boxes are scaled back by it.
        if any(stack.reduction > 1 for stack in stacks):
            allowed = self._lower_reductions(decoded, objects)
            if allowed:
                again = (
                    self._decode(item, allowed[item.position]) if item.position in allowed else item
                    for item in items
                )
                return list(self._process(again))
            reductions = np.repeat([stack.reduction for stack in stacks], counts)
            objects = replace(objects, boxes=objects.boxes * reductions[:, None])

        positions = np.array(
            [item.position + offset for item in decoded for offset in range(len(item.decoded))], np.int64
        )
        digests = np.concatenate([stack.digests for stack in stacks]) if self.loader.with_digests else None
        found = objects.boxes[:, 2] > 0  # An image without an object has a bounding box of height 0.
        if not found.all():
            failures += [
                Failure(position, NoObjectError(NO_OBJECT)) for position in positions[~found].tolist()
            ]
            failures.sort(key=lambda failure: failure.position)
            if not found.any():
                return [_without_objects(failures)]
            objects = _select_objects(self.backend, objects, found)
            positions = positions[found]
            digests = None if digests is None else digests[found]
        return [LoadedBatch(self.process(self.backend, objects), positions, failures, digests)]

    def _lower_reductions(self, items: list[_Item], objects: Objects) -> dict[int, int]:
        """Find the JPEGs whose object came out smaller than `max_side` because they were decoded reduced.

        Returns the greatest reduction that each allows, by position. A reduced image is alone in its stack.
        """
        max_side = self.loader.max_side or 1
        # An object's extent is the longer side of its (top, left, height, width) box, in reduced pixels.
        firsts = offsets_of([len(item.decoded) for item in items])[:-1]
        extents = objects.boxes[firsts, 2:].max(axis=1).tolist()
        return {
            item.position: max(extent * item.decoded.reduction // max_side, 1)
            for item, extent in zip(items, extents, strict=True)
            if item.decoded.reduction > 1 and extent < max_side
        }


def _is_decoded(item: _Item) -> bool:
    """Return whether an item has pixels, and not an error."""
    return isinstance(item.decoded, ImageStack)


def _without_objects(failures: list[Failure]) -> LoadedBatch[Any]:
    """Return the outcome for a batch in which every image failed."""
    return LoadedBatch(None, np.empty(0, np.int64), failures)


def _select_objects(backend: Backend, objects: Objects, kept: np.ndarray) -> Objects:
    """Return the objects for which `kept` is true. Their pixels are copied in runs."""
    # The edges alternate: the first object of a run of kept ones, then the one after its last.
    edges = np.flatnonzero(np.diff(kept, prepend=False, append=False))

    def select(field: Any) -> Any:
        if not isinstance(field, Batch):
            return None if field is None else field[kept]
        runs = field.offsets[edges].reshape(-1, 2).tolist()
        return Batch.of(backend.join([field.values[start:stop] for start, stop in runs]), field.shapes[kept])

    return Objects(*map(select, vars(objects).values()))
