"""`python -m baselines [detection | interpretation | tab | advice | triage | causes | search | record]`"""

import logging
import sys

from shad_datasets import cli

from . import advice, causes, record, search, tab, triage

_PARTS_OF_SHAD_STUDY = ("detection", "interpretation")
_STUDIES = {
    "tab": tab.main,
    "advice": advice.main,
    "triage": triage.main,
    "causes": causes.main,
    "search": search.main,
    "record": record.main,
}


def main(arguments: list[str]) -> int:
    named = arguments and arguments[0] in (*_PARTS_OF_SHAD_STUDY, *_STUDIES)
    name, *rest = arguments if named else ["detection", *arguments]
    if name in _PARTS_OF_SHAD_STUDY:
        return cli.main(["study", "--only", name, *rest])
    logging.basicConfig(format="%(message)s")
    logging.getLogger("shad_datasets").setLevel(logging.INFO)
    return _STUDIES[name](rest)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except (ValueError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
