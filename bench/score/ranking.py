"""Scores how well search ranks the pages that answer a question."""

import argparse
import json
import math
from pathlib import Path
from statistics import fmean
from urllib.parse import unquote, urlsplit

from rig import DATA, unstale

from .measures import Case, Result, Row, labelled, read


def build(folder: Path, files: dict[str, str], args: argparse.Namespace) -> None:
    """Indexes `files` in `folder`. What an earlier run left there is used again."""
    for path, text in files.items():
        if not (file := folder / "corpus" / path).exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, encoding="utf-8")
    keys = {"model": args.model, "precision": args.precision}
    embedder = "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items() if value)
    (folder / "unstale.toml").write_text(f'[embedder]\n{embedder}[[source]]\nname = "corpus"\npath = "corpus"\n')
    unstale(folder, "sync", statuses=(0, 3))


def paths_of_hits(folder: Path, query: str, mode: str) -> list[str]:
    """The file of each of the first 50 hits."""
    hits = unstale(folder, "search", "-k", "50", "--mode", mode, "--", query).lines()
    return [unquote(urlsplit(hit["url"]).path).partition("/corpus/")[2] for hit in hits]


def retrieval(args: argparse.Namespace) -> Result:
    docs = read(DATA / "retrieval/corpus.jsonl.gz")
    build(args.keep, {f"{doc['_id']}.md": f"# {doc['title']}\n\n{doc['text']}\n" for doc in docs}, args)

    def ndcg(query: Row) -> Case:
        paths = paths_of_hits(args.keep, query["text"], args.mode)
        ranking = dict.fromkeys(path.removesuffix(".md") for path in paths)
        ranks = [rank for rank, doc in enumerate(ranking, 1) if doc in query["relevant"]]
        gain = sum(1 / math.log2(rank + 1) for rank in ranks if rank <= 10)
        ideal = sum(1 / math.log2(rank + 2) for rank in range(min(10, len(query["relevant"]))))
        return gain / ideal, f"{query['text']}  wanted {', '.join(query['relevant'])}; found at {ranks}"

    cases = [ndcg(query) for query in read(DATA / "retrieval/queries.jsonl")]
    print(
        f"{len(cases)} queries, {args.mode}; {sum(score > 0 for score, _ in cases)} with a relevant document in the top 10"
    )
    return Result(fmean(score for score, _ in cases), cases)


def questions(args: argparse.Namespace) -> Result:
    """Each manual is indexed as a folder, with default settings, and asked its readers' questions."""
    figures, cases = [], []
    for manual in sorted((DATA / "questions").iterdir()):
        index = args.keep / manual.name
        build(index, {doc["path"]: doc["text"] for doc in read(manual / "corpus.jsonl.gz")}, args)
        page_ranks, hit_ranks = [], []
        for question in labelled(f"questions/{manual.name}", "questions.jsonl"):
            hits = paths_of_hits(index, question["text"], args.mode)
            page_ranks.append(first_rank(list(dict.fromkeys(hits))[:10], question["relevant"]))
            hit_ranks.append(first_rank(hits, question["relevant"]))
            cases.append(
                (
                    1 / page_ranks[-1],
                    f"{manual.name}: {question['text']}  wanted {question['relevant'][0]}; got {hits[:1]}",
                )
            )
        figures.append(fmean(1 / rank for rank in page_ranks))
        shares = "  ".join(f"hit@{k} {fmean(rank <= k for rank in hit_ranks):.3f}" for k in (1, 5, 10))
        print(f"{manual.name:8}{len(page_ranks):4} questions  MRR {figures[-1]:.3f}  {shares}")
    return Result(fmean(figures), cases)


def first_rank(ranking: list[str], relevant: list[str]) -> float:
    return next((rank for rank, path in enumerate(ranking, 1) if path in relevant), math.inf)
