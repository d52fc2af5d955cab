"""Small building files in each format."""

import json
import struct
import zlib

import numpy as np

LON, LAT = 13.375, 52.51  # Berlin, where sea level is 40 m over the ellipsoid
SIDE = 2e-4


def square(east=0, north=0, size=1, z=None):
    """Return a closed ring, in units of SIDE from LON, LAT."""
    corners = [(0, 0), (size, 0), (size, size), (0, size), (0, 0)]
    rest = [] if z is None else [z]
    return [[LON + (east + x) * SIDE, LAT + (north + y) * SIDE, *rest] for x, y in corners]


def feature(*rings, kind="Polygon", **properties):
    coordinates = rings[0] if kind == "LineString" else rings or [square()]
    geometry = {"type": kind, "coordinates": coordinates}
    properties = {key.replace("__", ":"): value for key, value in properties.items()}
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def geojson(*features, **members):
    return json.dumps({"type": "FeatureCollection", "features": features} | members)


def coordinates(ring):
    return f"<coordinates>{' '.join(','.join(map(str, at)) for at in ring)}</coordinates>"


def kml(*placemarks):
    body = "".join(f"<Placemark>{placemark}</Placemark>" for placemark in placemarks)
    return f'<kml xmlns="http://www.opengis.net/kml/2.2"><Folder>{body}</Folder></kml>'


def kml_polygon(outer, *holes, settings=""):
    sides = [("outer", outer), *(("inner", hole) for hole in holes)]
    rings = "".join(
        f"<{side}BoundaryIs><LinearRing>{coordinates(ring)}</LinearRing></{side}BoundaryIs>"
        for side, ring in sides
    )
    return f"<Polygon>{settings}{rings}</Polygon>"


class Osm:
    """OpenStreetMap data, written as XML, Overpass JSON or PBF."""

    def __init__(self):
        self.nodes, self.ways, self.relations = {}, [], []

    def way(self, line, tags=None):
        nodes = [self.nodes.setdefault(tuple(at), len(self.nodes) + 1) for at in line]
        self.ways.append((len(self.ways) + 1, nodes, tags or {}))
        return len(self.ways)

    def relation(self, members, tags):
        self.relations.append((len(self.relations) + 1, members, tags))

    def xml(self, nodes_last=False):
        def tagged(tags):
            return "".join(f'<tag k="{k}" v="{v}"/>' for k, v in tags.items())

        nodes = [f'<node id="{n}" lon="{x}" lat="{y}"/>' for (x, y), n in self.nodes.items()]
        rest = []
        for n, refs, tags in self.ways:
            inner = "".join(f'<nd ref="{ref}"/>' for ref in refs)
            rest.append(f'<way id="{n}">{inner}{tagged(tags)}</way>')
        for n, members, tags in self.relations:
            inner = "".join(f'<member type="way" ref="{w}" role="{r}"/>' for w, r in members)
            rest.append(f'<relation id="{n}">{inner}{tagged(tags)}</relation>')
        return "\n".join(["<osm>", *(rest + nodes if nodes_last else nodes + rest), "</osm>"])

    def overpass(self):
        """Return the answer to `out geom`, in which ways carry their own coordinates."""
        at = {n: {"lon": x, "lat": y} for (x, y), n in self.nodes.items()}
        lines = {n: [at[ref] for ref in refs] for n, refs, _ in self.ways}
        ways = [
            {"type": "way", "id": n, "geometry": lines[n], "tags": tags}
            for n, _, tags in self.ways
            if tags
        ]
        relations = [
            {"type": "relation", "id": n, "tags": tags}
            | {"members": [{"type": "way", "ref": w, "geometry": lines[w]} for w, _ in members]}
            for n, members, tags in self.relations
        ]
        return json.dumps({"version": 0.6, "elements": ways + relations})

    def pbf(self):
        strings = {"unused": 0}

        def indices(words):
            return b"".join(_varint(strings.setdefault(word, len(strings))) for word in words)

        def head(n, tags):
            return (
                b"\x08" + _varint(n) + _field(2, indices(tags)) + _field(3, indices(tags.values()))
            )

        lon, lat = np.round(np.array(list(self.nodes)) * 1e7).astype(int).T
        dense = _field(1, _deltas(list(self.nodes.values())))
        dense += _field(8, _deltas(lat)) + _field(9, _deltas(lon))
        ways = b"".join(
            _field(3, head(n, tags) + _field(8, _deltas(refs))) for n, refs, tags in self.ways
        )
        relations = b""
        for n, members, tags in self.relations:
            refs, roles = zip(*members, strict=True)
            listed = _field(8, indices(roles)) + _field(9, _deltas(refs))
            relations += _field(4, head(n, tags) + listed + _field(10, b"\x01" * len(refs)))
        table = _field(1, b"".join(_field(1, word.encode()) for word in strings))
        groups = b"".join(_field(2, group) for group in (_field(2, dense), ways, relations))
        header = _field(4, b"OsmSchema-V0.6") + _field(4, b"DenseNodes")
        return _blob(b"OSMHeader", header) + _blob(b"OSMData", table + groups)


def _varint(n):
    return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + _varint(n >> 7)


def _deltas(numbers):
    return b"".join(_varint(d << 1 ^ d >> 63) for d in np.diff(numbers, prepend=0).tolist())


def _field(number, content):
    return content and _varint(number << 3 | 2) + _varint(len(content)) + content


def _blob(kind, content):
    blob = b"\x10" + _varint(len(content)) + _field(3, zlib.compress(content))
    header = _field(1, kind) + b"\x18" + _varint(len(blob))
    return struct.pack(">I", len(header)) + header + blob
