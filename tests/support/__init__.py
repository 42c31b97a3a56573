"""What tests in several folders share. Fixtures are in `conftest.py`."""

import pytest

pytest.register_assert_rewrite("support.commands", "support.index_kit")
