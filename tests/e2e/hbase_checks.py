"""What the tests of HBase's two services assert about failures."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pytest
from thrift.Thrift import TApplicationException, TException


@contextmanager
def io_error(java_class: str, advice: str = "", can_retry: bool = False) -> Iterator[None]:
    """Either service's IOError, whose message opens with that class."""
    with pytest.raises(TException) as caught:
        yield
    error: Any = caught.value
    assert type(error).__name__ in ("IOError", "TIOError"), error
    assert error.message.partition(": ")[0].endswith(f".{java_class}"), error
    assert advice in error.message
    assert error.canRetry == can_retry


@contextmanager
def refusal(advice: str, kind: int = TApplicationException.INTERNAL_ERROR) -> Iterator[None]:
    with pytest.raises(TApplicationException) as caught:
        yield
    assert advice in caught.value.message
    assert caught.value.type == kind


@contextmanager
def declared(exception: type[Exception], advice: str) -> Iterator[None]:
    with pytest.raises(exception) as caught:
        yield
    error: Any = caught.value
    assert advice in error.message
