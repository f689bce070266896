"""The methods that `Index` and `Client` share. Each names a call, and gives its JSON a type."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Literal, TypeVar

from . import _records, results
from ._arguments import Duration, Mode, Moment, Strings, StrPath, as_list, as_path
from ._errors import NotFoundError, UsageError
from ._session import Session
from ._twins import iterator_twin, twin

Self = TypeVar("Self", bound="BaseIndex")
Cited = str | results.Hit | results.Citation
Questions = StrPath | Iterable[Mapping[str, Any]]

# How many items of a list are asked for at once. A change may hold a whole page as its diff.
PAGE_SIZE = 200


class BaseIndex(ABC):
    """An index, in this process or behind a server. Annotate with this to take an `Index` or a `Client`.

    Each method that can take long has a twin for `await`, whose name begins with `a`; that of `sync` is `async_`.
    Threads and tasks may share one index. A duration is a `timedelta` or text such as `10m`. Failures raise
    `unstale.Error`.
    """

    @abstractmethod
    def _call(
        self,
        method: str,
        arguments: Mapping[str, object],
        body: bytes = b"",
        on_text: Callable[[str], object] | None = None,
    ) -> Any:
        """Returns the JSON of the method's result."""

    @abstractmethod
    def close(self) -> None:
        """Frees what the index holds. Closing twice does no harm."""

    async def aclose(self) -> None:
        """As `close`, without blocking the event loop."""
        await twin(self.close)()

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self: Self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    # Finding

    def search(
        self,
        query: str = "",
        *,
        k: int = 5,
        filters: Strings | None = None,
        max_age: Duration | None = None,
        mode: Mode | None = None,
        as_of: Moment | None = None,
        prefer_recent: Duration | None = None,
        sort: str | None = None,
        group_by: str | None = None,
        offset: int | None = None,
        context: int | None = None,
        sections: bool = False,
    ) -> results.Hits:
        """Returns the best `k` passages, best first.

        Args:
            query: The words to look for. With a filter or a sort it may be empty.
            filters: Conditions that must all hold, such as `price<100` or `source in docs,blog`.
            max_age: Hits that are older than this are checked at their origin first.
            mode: How to rank. The default is `hybrid`, by both words and meaning.
            as_of: Searches the index as it stood then.
            prefer_recent: Among passages that match about equally, prefers those changed within about this long.
            sort: Lists the pages that hold every word in the order of this field, such as `price` or `-price`.
            group_by: Keeps only the first hit for each value of this field, or of `url`.
            offset: Leaves out this many of the first hits. See `Hits.next_offset`.
            context: Gives each hit its `context`, with up to this many chunks on each side.
            sections: Gives each hit the address of its `section`.
        """
        arguments = dict(
            query=query,
            k=k,
            filters=as_list(filters),
            max_age=max_age,
            mode=mode,
            as_of=as_of,
            prefer_recent=prefer_recent,
            sort=sort,
            group_by=group_by,
            offset=offset,
            context=context,
            sections=sections or None,
        )
        return results.Hits._from_json(self._call("search", arguments))

    def ask(
        self,
        question: str,
        *,
        k: int = 5,
        filters: Strings | None = None,
        max_age: Duration | None = None,
        mode: Mode | None = None,
        as_of: Moment | None = None,
        prefer_recent: Duration | None = None,
        on_text: Callable[[str], object] | None = None,
    ) -> results.Answer:
        """Answers a question from the passages that `search` finds, and cites them.

        `on_text` is called with each piece of the answer as it arrives. Without an `[llm]` in the configuration, the
        answer quotes the passages.
        """
        arguments = dict(
            question=question,
            k=k,
            filters=as_list(filters),
            max_age=max_age,
            mode=mode,
            as_of=as_of,
            prefer_recent=prefer_recent,
        )
        return results.Answer._from_json(self._call("ask", arguments, on_text=on_text))

    def check(self, ids: Cited | Iterable[Cited], *, max_age: Duration | None = None) -> list[results.Checked]:
        """Says, in order, whether these hits or citations, or those with these ids, still stand on their pages.

        With `max_age`, a page that was not confirmed within that time is first checked at its origin.
        """
        cited = ids if isinstance(ids, Iterable) and not isinstance(ids, str) else [ids]
        reply = self._call("check", dict(ids=[getattr(it, "id", it) for it in cited], max_age=max_age))
        return [results.Checked._from_json(chunk) for chunk in reply["chunks"]]

    def evaluate(
        self, questions: Questions, *, mode: Mode | None = None, filters: Strings | None = None
    ) -> results.Evaluation:
        """Searches for each question, and says how soon its relevant pages came.

        `questions` are dicts of `text` and `relevant`, which is a list of URLs or their endings, or else a file of
        these as JSON Lines or CSV.
        """
        arguments = dict(questions=_read(questions), mode=mode, filters=as_list(filters))
        return results.Evaluation._from_json(self._call("evaluate", arguments))

    def try_embedder(
        self,
        questions: Questions,
        *,
        model: str | None = None,
        config: str | None = None,
        sample: int | None = None,
        dry_run: bool = False,
        mode: Mode | None = None,
        filters: Strings | None = None,
    ) -> results.Trial:
        """Compares another embedder with the present one on a sample of the index, which stays as it is.

        Args:
            questions: As for `evaluate`.
            model: Another model in the place of the present one.
            config: In place of `model`, TOML text with an `[embedder]`.
            sample: The most chunks to embed. The default is 3,000.
            dry_run: Only says what the trial and the whole change would cost.
        """
        arguments = dict(model=model, config=config, sample=sample, dry_run=dry_run, mode=mode)
        reply = self._call("try_embedder", dict(arguments, questions=_read(questions), filters=as_list(filters)))
        return results.Trial._from_json(reply)

    def live_tools(self) -> list[results.LiveTool]:
        """Returns the `[[live]]` APIs of the configuration."""
        return [results.LiveTool._from_json(tool) for tool in self._call("live_tools", {})]

    def call_live(self, name: str, arguments: Mapping[str, Any] | None = None) -> results.LiveReading:
        """Calls the `[[live]]` API of this name, with `arguments` that fit its schema."""
        return results.LiveReading._from_json(self._call("call_live", dict(name=name, arguments=arguments or {})))

    # Reading

    def pages(
        self,
        *,
        source: str | None = None,
        state: results.PageState | None = None,
        failing: bool = False,
        containing: str | None = None,
    ) -> Iterator[results.Page]:
        """Yields each page that was ever checked, in the order that they were first met.

        `failing` keeps those whose last check failed, even if they were never read. `containing` keeps those with
        this text in their URL or title.
        """
        query = dict(source=source, state=state, failing=failing, containing=containing)
        return map(results.Page._from_json, self._list("pages", query, "after"))

    def show(
        self,
        url: str,
        *,
        source: str | None = None,
        as_of: Moment | None = None,
        format: Literal["markdown", "text", "html"] = "markdown",
    ) -> results.PageText:
        """Returns a page's stored text, or with `#anchor` after the URL one section of it.

        `source` says whose page is meant, where several have the URL. The format `html` is the body as it arrived.
        """
        return results.PageText._from_json(self._call("show", dict(url=url, source=source, as_of=as_of, format=format)))

    def outline(self, url: str, *, source: str | None = None, as_of: Moment | None = None) -> results.Outline:
        """Returns a page's headings, each with the anchor that `show` takes."""
        return results.Outline._from_json(self._call("outline", dict(url=url, source=source, as_of=as_of)))

    def versions(self, url: str, *, source: str | None = None) -> Iterator[results.Version]:
        """Yields the texts that a page has had, newest first."""
        return map(results.Version._from_json, self._list("versions", dict(url=url, source=source), "before"))

    def compare(self, url: str, old: int, new: int, *, source: str | None = None) -> results.Comparison:
        """Compares two of a page's `versions`, which are named by their ids."""
        return results.Comparison._from_json(self._call("compare", dict(url=url, old=old, new=new, source=source)))

    def explain(self, url: str) -> list[results.Explanation]:
        """Says why a URL is or is not indexed: for each source that knows it, or else for every source."""
        return [results.Explanation._from_json(account) for account in self._call("explain", dict(url=url))["sources"]]

    def changes(
        self,
        *,
        after: int | None = None,
        before: int | None = None,
        since: Moment | None = None,
        url: str | None = None,
        source: str | None = None,
        kind: results.ChangeKind | None = None,
        field: str | None = None,
        direction: Literal["fell", "rose"] | None = None,
        newest: bool = False,
    ) -> Iterator[results.Change]:
        """Yields the change log, oldest first.

        Args:
            after: Only changes with a higher `seq` than this.
            before: Only changes with a lower `seq` than this.
            since: In place of `after`, only changes from this time on.
            field: Only changes that altered this field, such as `price`.
            direction: Only those in which that field is a number that went this way.
            newest: Yields the newest first.
        """
        if after is not None and since is not None:
            raise UsageError("give `after` or `since`, not both")
        arguments = dict(after=after, before=before, since=since, url=url, source=source, kind=kind, field=field)
        changes = self._list(
            "changes", dict(arguments, direction=direction, newest=newest), "before" if newest else "after"
        )
        return map(results.Change._from_json, changes)

    def export(
        self,
        path: StrPath,
        *,
        format: Literal["jsonl", "csv", "parquet", "markdown", "text", "llms-txt"] | None = None,
        vectors: bool = False,
    ) -> results.Exported:
        """Writes all that is searchable now to a file, which appears whole or not at all.

        The format is by default that of the file's extension. `vectors` adds each chunk's, in JSON Lines and Parquet.
        """
        return results.Exported._from_json(
            self._call("export", dict(path=as_path(path), format=format, vectors=vectors))
        )

    def _list(self, method: str, arguments: dict[str, Any], cursor: str) -> Iterator[dict[str, Any]]:
        """Yields the items of a list that comes in parts. `cursor` is the argument that takes a part's `next`."""
        while True:
            reply = self._call(method, dict(arguments, limit=PAGE_SIZE))
            yield from reply[method]
            if reply["next"] is None:
                return
            arguments[cursor] = reply["next"]

    # Monitoring

    def source_names(self) -> list[str]:
        """Returns the names of the sources, in the order of the configuration."""
        return list(self._call("source_names", {}))

    def status(self) -> results.Status:
        """Returns how fresh each source is, and how far sinks and receivers are behind."""
        return results.Status._from_json(self._call("status", {}))

    def overview(self) -> results.Overview:
        """Returns the status with each problem as facts, for a program that words them itself."""
        return results.Overview._from_json(self._call("overview", {}))

    def activity(self) -> results.Activity:
        """Returns the work that is under way. It is cheap however large the index."""
        return results.Activity._from_json(self._call("activity", {}))

    def history(self, span: Duration = "1d") -> results.History:
        """Returns the number of changes, and each source's freshness, over the last `span`."""
        return results.History._from_json(self._call("history", dict(span=span)))

    # Sources

    def add(
        self,
        target: StrPath,
        *,
        name: str | None = None,
        max_age: Duration | None = None,
        include: Strings | None = None,
        exclude: Strings | None = None,
        preset: Literal["news", "inventory", "jobs", "pricing", "docs", "blog", "legal"] | None = None,
        api: Literal["zendesk", "confluence", "wordpress", "mediawiki", "shopify"] | None = None,
        kind: Literal["site", "documents", "records", "git"] | None = None,
        category: str | None = None,
        labels: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        ref: str | None = None,
        link: str | None = None,
        table: str | None = None,
        crawl: bool = True,
        sync: bool = True,
    ) -> results.Report:
        """Writes a source into the configuration, and syncs it. Adding the same target again updates its settings.

        Args:
            target: The URL of a site, sitemap, feed, llms.txt, repository, bucket, PostgreSQL database or Kafka topic;
                or a file, folder or glob.
            name: What to call it, rather than by its host or file name. It is in the report's `sources`.
            max_age: The promise: every page is checked at least this often. The default is 7 days.
            include: Takes only paths that match one of these globs.
            exclude: Leaves out paths that match one of these globs.
            preset: Takes the settings that suit a kind of content.
            api: Reads the site through its product's API.
            kind: What the target is, where its address and content do not tell.
            category: A label for its pages, which searches can filter by.
            labels: Fields to give each of its pages, such as `{"version": "2.7"}`.
            headers: Sent with each request. Write a secret as `${VARIABLE}` to keep it out of the file.
            ref: The branch, tag or commit of a git repository.
            link: Where readers find its files, as in `https://docs.example.com/{stem}/`.
            table: The table to follow, for a `postgres://` URL.
            crawl: Whether to follow links. Without it, only the one URL is indexed.
            sync: Whether to index it now, rather than leave that to the next sync or a running daemon.
        """
        arguments = dict(
            target=as_path(target),
            name=name,
            max_age=max_age,
            include=as_list(include),
            exclude=as_list(exclude),
            preset=preset,
            api=api,
            kind=kind,
            category=category,
            labels=labels,
            headers=headers,
            ref=ref,
            link=link,
            table=table,
            crawl=None if crawl else False,
            sync=sync,
        )
        return results.Report._from_json(self._call("add", arguments))

    def remove(self, source: str) -> results.Report:
        """Drops a source from the configuration, and its pages from the index and its sinks."""
        return results.Report._from_json(self._call("remove", dict(source=source)))

    def push_records(self, source: str, records: Iterable[Mapping[str, Any]]) -> results.Pushed:
        """Stores records in a source that has only `name` and `mode = "append"`. Each replaces the stored one whole.

        The iterable is read in batches, so it may be of any length. A record that cannot be read is named, and the rest
        go in. Keywords find them at once, and the next sync or a running daemon makes their vectors.
        """
        return _records.push(
            records, lambda lines: results.Pushed._from_json(self._call("push_records", dict(source=source), lines))
        )

    def delete_record(self, source: str, id: str | int) -> results.Deleted:
        """Deletes the pushed record with this id or URL. The guard holds it if much of the source has gone of late."""
        deleted = results.Deleted._from_json(self._call("delete_record", dict(source=source, id=str(id))))
        if deleted.removed + deleted.held == 0:
            raise NotFoundError("the source has no record with this id or URL")
        return deleted

    # Keeping fresh

    def sync(
        self,
        sources: Strings | None = None,
        *,
        due: bool = False,
        force: bool = False,
        dry_run: bool = False,
        accept_removals: bool = False,
        accept_cost: bool = False,
        shard: str | None = None,
        roaming: bool = False,
    ) -> results.Report:
        """Checks every page at its origin, and embeds what changed. A page that fails is no error, but a problem.

        Args:
            sources: The names of the sources to check. The default is all.
            due: Checks only what the schedule asks for, as from cron.
            force: Downloads every page, whatever its validators say.
            dry_run: Fetches, but stores nothing.
            accept_removals: Carries out removals that are held because so many pages went at once.
            accept_cost: Embeds past the daily `max_tokens`, this once.
            shard: Takes only this share of the hosts, such as `0/4`.
            roaming: The machine may be offline, so a host that cannot be reached counts against no page.
        """
        arguments = dict(
            sources=as_list(sources),
            due=due,
            force=force,
            dry_run=dry_run,
            accept_removals=accept_removals,
            accept_cost=accept_cost,
            shard=shard,
            roaming=roaming,
        )
        return results.Report._from_json(self._call("sync", arguments))

    def keep_fresh(self, *, roaming: bool = False) -> None:
        """Does the work of `unstale serve`, without its server, until it is interrupted or the index is closed.

        It checks pages as they come due, follows streams, embeds, and delivers to sinks and receivers. Run it in a
        thread, or run `akeep_fresh` as a task. Failures are events of the kind `notice`, and the work is tried again.
        """
        self._call("keep_fresh", dict(roaming=roaming))

    def request_check(self, source: str | None = None, *, urls: Strings | None = None) -> None:
        """Stores a request to check these URLs, or else the whole source. A daemon or the next sync carries it out."""
        self._call("request_check", dict(source=source, urls=as_list(urls)))

    def request_embedding(self) -> None:
        """Has the running daemon try a failing embedder now. `activity` shows what comes of it."""
        self._call("request_embedding", {})

    def accept_removals(self, source: str) -> results.Report:
        """Carries out the removals that a source holds. Each page is checked once more, so one that is back stays."""
        return results.Report._from_json(self._call("accept_removals", dict(source=source)))

    def reprocess(self, sources: Strings | None = None) -> results.Report:
        """Extracts and chunks the pages of these sources, or of all, again from their stored bodies."""
        return results.Report._from_json(self._call("reprocess", dict(sources=as_list(sources))))

    def verify(self, *, repair: bool = False, take_over: bool = False) -> results.Verification:
        """Compares the store with itself and with each sink.

        Args:
            repair: Mends what is found.
            take_over: Also deletes other writers' rows for this index's URLs from each sink, once ours have landed.
        """
        return results.Verification._from_json(self._call("verify", dict(repair=repair, take_over=take_over)))

    def migrate(self) -> results.Migrated:
        """Copies the folder's SQLite store into the PostgreSQL database that `[store]` names."""
        return results.Migrated._from_json(self._call("migrate", {}))

    def reload(self) -> None:
        """Reads `unstale.toml` again. If it is not sound, the configuration before it stays in force."""
        self._call("reload", {})

    @abstractmethod
    def observe(self, observer: Callable[[results.Event], object]) -> None:
        """Calls `observer` with each later event, while a call is running, in the thread or event loop that made it.

        An exception from `observer` ends that call, as Ctrl-C would.
        """

    # For a server of your own

    def add_website(
        self,
        url: str,
        *,
        name: str | None = None,
        max_age: Duration | None = None,
        include: Strings | None = None,
        exclude: Strings | None = None,
        max_pages: int | None = None,
        allow_private: bool = False,
    ) -> str:
        """Adds a site that an agent or a stranger names, without a sync, and returns the source's name.

        The URL must be on the web, with no login or `${VARIABLE}`. Unless `allow_private`, its host must be public.
        """
        globs = dict(include=as_list(include) or [], exclude=as_list(exclude) or [])
        site = dict(globs, url=url, name=name, max_age=max_age, max_pages=max_pages)
        return str(self._call("add_website", dict(site=site, allow_private=allow_private)))

    def remove_website(self, source: str) -> results.Report:
        """As `remove`, for an agent or a stranger. The source must be a site."""
        return results.Report._from_json(self._call("remove_website", dict(source=source)))

    def takes_hooks(self, source: str) -> bool:
        """Whether there is a source of this name that has a `hook_secret`."""
        return bool(self._call("takes_hooks", dict(source=source)))

    def is_hook_signed(self, source: str, headers: Mapping[str, str], body: bytes) -> bool:
        """Whether a webhook is signed with the source's `hook_secret`, as GitHub, GitLab or Standard Webhooks do it."""
        lower = {name.lower(): value for name, value in headers.items()}
        return bool(self._call("is_hook_signed", dict(source=source, headers=lower), bytes(body)))

    def has_token(self) -> bool:
        """Whether `[server]` has a `token`."""
        return bool(self._call("has_token", {}))

    def accepts_token(self, token: str) -> bool:
        """Whether this is the `token` of `[server]`. It is false if there is none."""
        return bool(self._call("accepts_token", dict(token=token)))

    def hide_secrets(self, text: str) -> str:
        """Returns the text without the secrets of the configuration, or the password of any URL."""
        return str(self._call("hide_secrets", dict(text=text)))

    asearch = twin(search)
    aask = twin(ask)
    acheck = twin(check)
    aevaluate = twin(evaluate)
    atry_embedder = twin(try_embedder)
    acall_live = twin(call_live)
    apages = iterator_twin(pages)
    ashow = twin(show)
    aoutline = twin(outline)
    aversions = iterator_twin(versions)
    acompare = twin(compare)
    aexplain = twin(explain)
    achanges = iterator_twin(changes)
    aexport = twin(export)
    asource_names = twin(source_names)
    astatus = twin(status)
    aoverview = twin(overview)
    aactivity = twin(activity)
    ahistory = twin(history)
    aadd = twin(add)
    aremove = twin(remove)
    apush_records = twin(push_records)
    adelete_record = twin(delete_record)
    async_ = twin(sync)
    akeep_fresh = twin(keep_fresh)
    arequest_check = twin(request_check)
    arequest_embedding = twin(request_embedding)
    aaccept_removals = twin(accept_removals)
    areprocess = twin(reprocess)
    averify = twin(verify)
    amigrate = twin(migrate)
    aadd_website = twin(add_website)
    aremove_website = twin(remove_website)


def _read(questions: Questions) -> object:
    if isinstance(questions, str | os.PathLike):
        return Session().call("read_questions", dict(path=as_path(questions)))
    try:
        return [dict(text=question["text"], relevant=as_list(question["relevant"])) for question in questions]
    except (KeyError, TypeError) as error:
        raise UsageError('give each question as {"text": "How do I log in?", "relevant": ["login.html"]}') from error
