"""The colour of each context, the same in the report, in exports and in RViz."""

from ctxnav_ros.results import ContextLabel

CONTEXT_RGB_HEX = {
    ContextLabel.OPEN_SKY: "45aee8",
    ContextLabel.SUBURBAN: "f0c33c",
    ContextLabel.DENSE_URBAN: "f28a2e",
    ContextLabel.URBAN_CANYON: "d1382f",
    ContextLabel.LIGHT_INDOOR: "b79ce0",
    ContextLabel.DEEP_INDOOR: "55318f",
    ContextLabel.LIGHT_FOREST: "96cf6b",
    ContextLabel.DENSE_FOREST: "1f7f45",
    ContextLabel.WATER: "1c4fa1",
    ContextLabel.UNKNOWN: "a3adb9",
}
