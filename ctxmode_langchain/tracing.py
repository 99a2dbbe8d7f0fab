"""Each prompt as a child run in LangChain's callbacks, with the summariser's calls inside it."""

from collections.abc import Callable

from langchain_core.callbacks import CallbackManager
from langchain_core.runnables import RunnableConfig, ensure_config, patch_config
from langchain_core.runnables.config import get_callback_manager_for_config, set_config_context

from ctxmode import Prompt, Session
from ctxmode.bridge import callers_context, trace_of
from ctxmode_langchain.runs import is_listener


def traced(
    config: RunnableConfig, text: bool, session: Session, build: Callable[[], Prompt]
) -> Prompt:
    if (manager := _heard(config)) is None:
        return build()
    run = manager.on_chain_start(
        None, {"session": session.id, "user": session.user}, name="ctxmode"
    )
    try:
        with set_config_context(patch_config(config, callbacks=run.get_child())) as context:
            prompt = context.run(build)
        trace = trace_of(session, prompt, text=text)
    except BaseException as error:
        run.on_chain_error(error)
        raise
    run.on_chain_end(trace)
    return prompt


def callers_callbacks() -> CallbackManager | None:
    """For a model that the core calls, which it does outside the run's context."""
    context = callers_context.get(None)
    return _heard(context.copy().run(ensure_config)) if context else None


def _heard(config: RunnableConfig) -> CallbackManager | None:
    """None if the application has no handlers."""
    manager = get_callback_manager_for_config(config)
    return None if all(map(is_listener, manager.handlers)) else manager
