"""What a repository says that it needs. Runs none of its code, and uses no network."""

from .declarations import Need
from .imports import Import
from .repository import OUR_REQUIREMENTS, Repository, read_arguments, read_repository

__all__ = ["OUR_REQUIREMENTS", "Import", "Need", "Repository", "read_arguments", "read_repository"]
