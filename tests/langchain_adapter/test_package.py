import subprocess
import sys


def run(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    return done.stdout + done.stderr


def test_a_missing_framework_names_the_install_command():
    output = run("import sys; sys.modules['langchain_core'] = None; import ctxmode_langchain")
    assert "MissingExtraError" in output
    assert 'pip install "ctxmode[langchain]"' in output


def test_deprecated_bases_are_imported_only_when_used():
    output = run(
        "import sys; sys.modules['langchain_classic'] = None; import ctxmode_langchain as c;"
        "c.CtxModeTrimmer()([('user', 'Hi')]);"
        "print('ctxmode_langchain.history' in sys.modules, 'llama_index.core' in sys.modules);"
        "c.CtxModeMemory"
    )
    assert output.startswith("False False")
    assert 'CtxModeMemory needs the "langchain" extra' in output
