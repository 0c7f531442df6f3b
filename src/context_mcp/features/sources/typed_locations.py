"""Turn the arguments of `source add` into an entry that means the same wherever it is read from."""

import os

from context_mcp.base.errors import NotFoundError, UsageError
from context_mcp.base.files import inside
from context_mcp.base.locations import Locations
from context_mcp.config.git_addresses import address_problem, is_path, ref_problem
from context_mcp.config.tables import Source


def typed_source(locations: Locations, location: str, options: Source, *, is_personal: bool) -> Source:
    """Return `options` with a `path` or a `git` for `location`, which was typed in the working folder.

    A URL, a bare repository and any location with a ref are fetched. Any other folder is read where it is.

    Raises:
        UsageError: The arguments do not go together, or may not be given to git.
        NotFoundError: The location is a path, and there is no such folder.
    """
    if bool(location.strip()) == bool(options.package.strip()):
        raise UsageError("Pass either a LOCATION, which is a folder or a git address, or --package NAME.")
    if options.package:
        if options.ref:
            raise UsageError("--ref goes only with a git repository. A package is served at its installed version.")
        return options
    folder = _folder_meant(locations, location)
    is_address = not is_path(location) and not os.path.isdir(folder)
    is_for_git = is_address or location.startswith("-")
    if problem := (is_for_git and address_problem(location)) or ref_problem(options.ref):
        raise UsageError(f"The source is refused: {problem}.")
    if is_address:
        return options._replace(git=location)
    if not os.path.isdir(folder):
        raise NotFoundError(f"{folder} is not a folder. Pass a folder, a git address, or --package NAME.")
    written = _as_written(locations, location, folder, is_personal)
    if options.ref or _is_bare_repository(folder):
        return options._replace(git=written if is_path(written) else f"./{written}")
    if not is_personal and not options.folder and os.path.realpath(folder) in (locations.root, locations.main_root):
        raise UsageError(f"{location} is this repository, which is served already.")
    return options._replace(path=written)


def _folder_meant(locations: Locations, location: str) -> str:
    """Return the absolute path that was meant. Typed outside the repository, it may also start from `--root`."""
    path = os.path.join(os.getcwd(), os.path.expanduser(location))
    from_root = os.path.join(locations.root, os.path.expanduser(location))
    if inside(locations.root, os.getcwd()) is None and not os.path.isdir(path) and os.path.isdir(from_root):
        path = from_root
    plain = os.path.normpath(path)
    # After a link, `..` does not lead back to where the link is.
    return plain if os.path.realpath(plain) == os.path.realpath(path) else os.path.realpath(path)


def _as_written(locations: Locations, location: str, folder: str, is_personal: bool) -> str:
    """Return how an entry names `folder`. A relative path stays relative in a repository, which others check out."""
    if location.startswith("~") and os.path.normpath(os.path.expanduser(location)) == folder:
        return location
    is_on_another_drive = os.path.splitdrive(folder)[0].lower() != os.path.splitdrive(locations.main_root)[0].lower()
    if is_personal or os.path.isabs(location) or is_on_another_drive:
        return folder
    # An entry's path starts from the main checkout, which usually has the same folders as a worktree.
    own = inside(locations.root, folder)
    is_in_both = own and os.path.isdir(os.path.join(locations.main_root, own))
    relative = os.path.relpath(folder, locations.root if is_in_both else locations.main_root).replace(os.sep, "/")
    return f"./{relative}" if relative.startswith(("~", "-")) else relative


def _is_bare_repository(folder: str) -> bool:
    return all(os.path.exists(os.path.join(folder, name)) for name in ("HEAD", "objects", "refs"))
