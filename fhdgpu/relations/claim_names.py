"""Finding the images and the objects that claims name."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from ..text_tables import clean_text
from .claim_tables import Claim
from .readers.options import image_names
from .scenes import Scene

# For each name, and then for each scene that has it, the positions of the objects.
_Index = dict[str, dict[int, list[int]]]
_ARTICLE = re.compile(r"^(?:the|an?) ")


def _id_key(text: str) -> str:
    """Return one spelling of an id, which pandas may have turned from 7 into 7.0."""
    return text.removesuffix(".0")


def _label_key(text: str) -> str:
    """Return one spelling of a label, such as "dining table" for "The Dining_Table."

    An apostrophe in front is how a CSV cell escapes a formula.
    """
    plain = unicodedata.normalize("NFKC", clean_text(text)).casefold().removeprefix("'").removesuffix(".")
    return _ARTICLE.sub("", " ".join(plain.replace("_", " ").split()))


def _index(keys_by_scene: Iterable[Iterable[str]]) -> _Index:
    """Return where each key is among the objects of some scenes."""
    index: _Index = defaultdict(dict)
    for number, keys in enumerate(keys_by_scene):
        for position, key in enumerate(keys):
            index[key].setdefault(number, []).append(position)
    return dict(index)


class Names:
    """The images, ids and labels of one file's scenes. `headings` are those of the table of claims."""

    def __init__(self, scenes: list[Scene], headings: dict[str, str]) -> None:
        self.scenes = scenes
        self.ids = [scene.ids.to_pylist() for scene in scenes]
        self.labels = [
            [None] * len(scene.ids) if scene.labels is None else scene.labels.to_pylist() for scene in scenes
        ]
        self._headings = headings
        self._by_id = _index((_id_key(str(id)) for id in ids) for ids in self.ids)
        self._has_labels = any(any(labels) for labels in self.labels)
        # Without labels, ids such as a dictionary's keys are matched as loosely.
        names = self.labels if self._has_labels else self.ids
        keys = {name: _label_key(str(name)) for name in set().union(*names)} | {None: ""}
        self._by_label = _index(map(keys.__getitem__, in_scene) for in_scene in names)
        #: The numbers of the scenes that each name of an image may mean.
        self.images: dict[str, set[int]] = defaultdict(set)
        for number, scene in enumerate(scenes):
            is_by_id = headings.get("image") == "imageid" and "image_id" in scene.constants
            for name in image_names(
                {"image_id": scene.constants["image_id"]} if is_by_id else scene.constants
            ):
                self.images[name].add(number)

    def scenes_of(self, claim: Claim) -> Iterable[int]:
        """Return the numbers of the scenes that a claim is about."""
        if claim.image in self.images:
            numbers = self.images[claim.image]
            if len(numbers) > 1:
                raise ValueError(
                    f'"{claim.image}" fits several images; give its whole name, or an `image_id`'
                )
            return numbers
        for column in "ab":
            by_id, by_label = self._find(claim, column)
            if len(by_id) == 1 and not by_label:
                return by_id
        return range(len(self.scenes))

    def positions(self, claim: Claim, column: str, scene: int) -> list[int]:
        """Return the positions of those of a scene's objects that the claim's column "a" or "b" names."""
        by_id, by_label = self._find(claim, column)
        if by_id and by_label and by_id.get(scene) != by_label.get(scene):
            raise ValueError(
                f'"{getattr(claim, column)}" is both an id and a label; head its column {column}_id or {column}_label'
            )
        return (by_id or by_label).get(scene, [])

    def _find(self, claim: Claim, column: str) -> tuple[dict[int, list[int]], dict[int, list[int]]]:
        """Return, by scene, the objects that have a claim's name as their id, and those that have it as their label."""
        name, heading = getattr(claim, column), self._headings[column]
        if not name:
            raise ValueError(f"the claim has no `{column}`")
        by_id = {} if heading.endswith("label") else self._by_id.get(_id_key(name), {})
        by_label = {} if heading.endswith("id") else self._by_label.get(_label_key(name), {})
        return by_id, by_label if self._has_labels or not by_id else {}
