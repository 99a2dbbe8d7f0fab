import warnings

import pytest
from langchain_core._api import LangChainDeprecationWarning


@pytest.fixture(autouse=True)
def _deprecated_bases_are_used_on_purpose():
    warnings.simplefilter("ignore", LangChainDeprecationWarning)
