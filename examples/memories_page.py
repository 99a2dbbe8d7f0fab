"""A "what we remember about you" page, as a small WSGI app.

    python examples/memories_page.py [chats.db] [--user ana] [--port 8000]

It serves one user, on this machine only. In your own app, take the user from the login.
"""

import argparse
import secrets
from urllib.parse import parse_qsl
from wsgiref.simple_server import make_server

from jinja2 import Template

from ctxmode import InputError, Session, Store

PAGE = Template(
    """<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width"><title>What we remember about you</title>
<style>
  body { font: 16px/1.5 system-ui; max-width: 48rem; margin: 2rem auto; padding: 0 1rem }
  form { display: flex; flex-wrap: wrap; gap: .5rem; margin: 1rem 0 }
  input[name=text] { flex: 1 1 18rem } small { flex-basis: 100%; color: #555 }
</style>
<h1>What we remember about you</h1>
{% if error %}<p role="alert">{{ error }}</p>{% endif %}
{% for fact in facts %}
<form method="post">
  <input type="hidden" name="token" value="{{ token }}">
  <input type="hidden" name="id" value="{{ fact.id }}">
  <input name="text" aria-label="Memory" value="{{ words(fact) }}">
  <button name="action" value="save">Save</button>
  <button name="action" value="delete">Delete</button>
  <small>{{ fact.time[:10] }},
    {{ "written by you" if fact.origin == "person" else "said in " ~ fact.session }}</small>
</form>
{% else %}<p>Nothing yet.</p>{% endfor %}
<form method="post">
  <input type="hidden" name="token" value="{{ token }}">
  <input name="text" aria-label="New memory" placeholder="Something else to remember">
  <button name="action" value="add">Add</button>
</form>""",
    autoescape=True,
)


def words(fact):
    return fact.quote or fact.value


def change(memory, form):
    if form.get("action") == "add":
        memory.add(form.get("text", ""))
    elif form.get("action") == "save":
        memory.edit(form.get("id"), form.get("text", ""))
    else:
        memory.delete(form.get("id"))


def app_for(memory):
    token = secrets.token_hex(16)  # So that no other site can post these forms.

    def app(environ, respond):
        error = None
        if environ["REQUEST_METHOD"] == "POST":
            body = environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
            form = dict(parse_qsl(body.decode()))
            try:
                if form.get("token") != token:
                    raise InputError("The page was out of date. Try again.")
                change(memory, form)
            except InputError as problem:
                error = str(problem)
            else:
                respond("303 See Other", [("Location", "/")])
                return []
        facts = memory.facts(reach="lasting")
        respond("400 Bad Request" if error else "200 OK", [("Content-Type", "text/html")])
        return [PAGE.render(facts=facts, words=words, token=token, error=error).encode()]

    return app


def sample_store(user):
    session = Session("first-chat", user=user)
    for text in ("From now on, never book me a hostel.", "I live in Bergen.", "我对花生过敏。"):
        session.add({"role": "user", "content": text}, {"role": "assistant", "content": "Noted."})
    return session.store


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("store", nargs="?", help="by default a sample, held in memory")
    parser.add_argument("--user", default="ana")
    parser.add_argument("--port", type=int, default=8000)
    given = parser.parse_args()
    store = Store(given.store, create=False) if given.store else sample_store(given.user)
    with make_server("127.0.0.1", given.port, app_for(store.user(given.user))) as server:
        print(f"http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
