"""Scores the binary on a labelled set. The last line is the headline figure."""

import argparse
from collections.abc import Callable
from pathlib import Path

from rig import data_set, scratch

from .documents import documents
from .measures import Result
from .ranking import questions, retrieval
from .web_pages import articles, pages, prices, products

SETS: dict[str, Callable[[argparse.Namespace], Result]] = {
    "articles": articles,
    "more-articles": articles,
    "pages": pages,
    "products": products,
    "prices": prices,
    "documents": documents,
    "office": documents,
    "retrieval": retrieval,
    "questions": questions,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run score", description=__doc__)
    parser.add_argument("set", choices=SETS)
    parser.add_argument("--worst", type=int, default=0, metavar="N", help="list the N worst pages, prices or queries")
    ranking = parser.add_argument_group("for retrieval and questions")
    ranking.add_argument("--mode", choices=["hybrid", "keyword", "vector"], default="hybrid")
    ranking.add_argument("--keep", type=Path, metavar="DIR", help="build the indexes here, or use them again")
    ranking.add_argument("--model", help="a local model other than the default")
    ranking.add_argument("--precision", choices=["int8", "float32"])
    args = parser.parse_args()
    data_set(args.set)
    with scratch() as folder:
        args.keep = args.keep or folder
        result = SETS[args.set](args)
    for score, note in sorted(case for case in result.cases if case[0] < 1)[: args.worst]:
        print(f"{score:.2f}  {note}")
    print(f"{result.headline:.4f}")


if __name__ == "__main__":
    main()
