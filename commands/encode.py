"""Commands that fill and keep the cache."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from .options import AllowMissing, Data, Device, Precision, Result, with_shared_options

Encoders = Annotated[list[str] | None, Option("--encoder", help="An encoder's name or fingerprint. Repeatable.")]


@with_shared_options
def featurize(
    options: Any,
    cache: Any,
    data: Data,
    encoders: Annotated[
        list[str] | None,
        Option(
            "--encoder",
            help="NAME[:CHECKPOINT], repeatable, such as clip (the default), text, resnet50, detr, nli or prompt. "
            "image takes any image model of transformers or timm, as in image:facebook/dinov2-small. "
            "prompt and vlm take your own question, as in 'vlm?Is this a joke?'. An unknown name lists them all.",
        ),
    ] = None,
    tokens: Annotated[bool, Option("--tokens", help="Also keep tokens, grids and regions.")] = False,
    device: Device = "auto",
    precision: Precision = None,
    preprocess: Annotated[
        str, Option(help="whole crops and cuts nothing; library does as the model's own code.")
    ] = "whole",
    engine: Annotated[str, Option(help="local or ray.")] = "local",
    ray_address: Annotated[str | None, Option(help="A Ray cluster. By default a local one is started.")] = None,
    workers: Annotated[int | None, Option(help="Ray workers.")] = None,
    allow_missing_images: AllowMissing = False,
) -> Result:
    """Encode each distinct image and text once into the cache."""
    arguments = dict(locals())
    from ..featurize import featurize

    result = featurize(**arguments)
    return (
        result,
        f"Encoded {result['encoded']:,} new inputs in {result['seconds']:.1f} s. The cache is {result['cache']}.",
    )


@with_shared_options
def cache_list(cache: Any) -> Result:
    """Show what the cache holds."""
    from ..cache import list_cache
    from ..report.text import cache_text

    result = list_cache(cache)
    return result, cache_text(result)


@with_shared_options
def cache_verify(
    cache: Any, repair: Annotated[bool, Option("--repair", help="Keep what is sound of damaged shards.")] = False
) -> Result:
    """Check every byte of every shard."""
    from ..cache import verify_cache

    result = verify_cache(cache, repair)
    advice = [] if result["ok"] else ["Run `meme featurize` again, or `meme cache verify --repair`."]
    return result, "\n".join(
        [f"{result['sound']} sound shards.", *(f"Damaged: {path}" for path in result["damaged"]), *advice]
    )


@with_shared_options
def cache_merge(cache: Any, sources: Annotated[list[Path], Argument(help="Caches to copy into --cache.")]) -> Result:
    """Add other caches to this one."""
    from ..cache import merge_caches

    result = merge_caches(sources, cache)
    return result, f"Copied {result['copied']} shards into {result['cache']}."


@with_shared_options
def cache_export(
    options: Any,
    cache: Any,
    data: Data,
    out: Annotated[Path, Option(metavar="DIR", help="The new cache's folder.")],
    encoders: Encoders = None,
    tokens: Annotated[bool, Option(help="Include cached tokens.")] = True,
) -> Result:
    """Write a cache with just what one data set needs."""
    arguments = dict(locals())
    from ..featurize import export_cache

    result = export_cache(**arguments)
    return result, f"Wrote {result['entries']:,} entries ({result['bytes'] / 1e6:.1f} MB) to {out}. Use it as --cache."


@with_shared_options
def cache_prune(
    options: Any,
    cache: Any,
    keep: Annotated[list[Path] | None, Option(help="Delete what none of these data sets uses. Repeatable.")] = None,
    encoders: Encoders = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask.")] = False,
) -> Result:
    """Delete encoders, unused entries and files left by killed commands. Shows them and asks first."""
    from ..featurize import prune_cache

    def confirm(plan: list[dict[str, Any]]) -> bool:
        for found in plan:
            typer.echo(f"{found['path']}: {found['entries']:,} entries, {found['bytes'] / 1e6:.1f} MB", err=True)
        return yes or typer.confirm("Delete these?", err=True)

    result = prune_cache(confirm, keep=keep or (), encoders=encoders or (), cache=cache, options=options)
    nothing = (
        "Nothing was deleted."
        if result["plan"] or keep or encoders
        else "Nothing to prune. Try --keep DATA or --encoder NAME."
    )
    freed = sum(found["bytes"] for found in result["plan"])
    return result, f"Freed {freed / 1e6:.1f} MB." if result["deleted"] else nothing
