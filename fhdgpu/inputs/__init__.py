"""Listing the image files that a user names, in folders, lists and archives, and pairing them with masks."""

from .archives import close_archives, is_archive
from .coco import has_members
from .entries import Entry, Inputs, images_of
from .entry_list import EntryList
from .listing import File, FileFinder
from .masks import Masks
from .name_lists import parse_name_list, parse_stored_name, read_path_list
from .paths import is_inside, relative, resolve
from .presence import Presence, PresenceCheck
