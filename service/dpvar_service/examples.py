"""The synthetic requests that the OpenAPI document shows. Tests send each of them."""

RELEASE = {
    "name": "Two synthetic towns",
    "levels": ["town"],
    "attributes": [{"name": "age", "categories": ["child", "adult"]}],
    "mechanism": {
        "type": "independent",
        "noise": "geometric",
        "epsilon": 0.5,
        "neighbors": "bounded",
        "nonnegative": True,
        "integer": True,
    },
    "counts": [
        {"town": "east", "age": "child", "count": 310},
        {"town": "east", "age": "adult", "count": 1069},
        {"town": "west", "age": "child", "count": 3},
        {"town": "west", "age": "adult", "count": 14},
    ],
    "geographies": [{"town": "east"}, {"town": "west"}],
}
QUERIES = {"queries": [{"name": "by_age", "level": "town", "by": ["age"]}]}
COMPARISONS = {
    "comparisons": [
        {"name": "west is over 10", "left": {"level": "town", "geographies": ["west"]}, "right": 10}
    ]
}
DISTRICTS = {
    "plan": {"areas": [{"name": "1", "members": ["east"]}, {"name": "2", "members": ["west"]}]},
    "groups": [{"name": "children", "where": {"age": ["child"]}}],
    "among": "everyone",
}
JOB = {"release": RELEASE, **QUERIES, "replicates": 100, "seed": 7, "keep_replicates": True}
CENSUS_QUESTION = {"name": "Wyoming", "variables": ["P1_001N", "P2_002N"]}
