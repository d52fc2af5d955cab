"""XML as map tools write it, a record at a time."""

from collections.abc import Callable, Container
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from ctxnav_ros.errors import InputError


def read_records(
    text: str, names: Container[str], take: Callable[[Element], None], path: Path
) -> None:
    """Hand each element of these names to `take`, and keep none of them in memory.

    Prefixes are dropped rather than resolved, since many files use `gx:` without declaring it.
    No external entity is ever fetched.
    """
    builder, parser = TreeBuilder(), expat.ParserCreate()

    def end(name: str) -> None:
        element = builder.end(name)
        if element.tag in names:
            take(element)
            element.clear()

    parser.buffer_text = True
    parser.StartElementHandler = lambda name, keys: builder.start(name.rpartition(":")[2], keys)
    parser.EndElementHandler = lambda name: end(name.rpartition(":")[2])
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        raise InputError(f"{path}: is damaged or cut short ({error}); export it again") from None
