from tests.models.mirror import mirror

__all__ = ["mirror"]
