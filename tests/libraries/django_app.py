"""Django's sessions, page cache and fragments, on its own Redis backend and on django-redis."""

import os

import django
from django.conf import settings
from django.core.cache import caches
from django.core.management import call_command
from django.http import HttpRequest, HttpResponse
from django.template import Context, Engine
from django.test import RequestFactory
from django.views.decorators.cache import cache_page

BACKENDS = {"default": "django.core.cache.backends.redis.RedisCache", "other": "django_redis.cache.RedisCache"}
settings.configure(
    SECRET_KEY="test",
    ALLOWED_HOSTS=["*"],
    INSTALLED_APPS=["django.contrib.sessions"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
    CACHES={
        alias: {"BACKEND": backend, "LOCATION": os.environ["REDIS_URL"], "KEY_PREFIX": "site"}
        for alias, backend in BACKENDS.items()
    },
)
django.setup()
call_command("migrate", verbosity=0)


def view(request: HttpRequest) -> HttpResponse:
    return HttpResponse(os.urandom(8).hex())


def use(alias: str) -> None:
    from django.contrib.sessions.backends import cache, cached_db

    settings.SESSION_CACHE_ALIAS = alias
    for engine in (cache, cached_db):
        session = engine.SessionStore()
        session["user"] = 7
        session.save()
        session.cycle_key()
        assert engine.SessionStore(session.session_key)["user"] == 7

    cached = cache_page(60, cache=alias)(view)
    assert len({cached(RequestFactory().get(f"/{alias}")).content for _ in range(2)}) == 1

    source = "{% load cache %}{% cache 60 sidebar alias using=alias %}{{ text }}{% endcache %}"
    template = Engine(libraries={"cache": "django.templatetags.cache"}).from_string(source)
    assert [template.render(Context({"alias": alias, "text": text})) for text in "ab"] == ["a", "a"]

    store = caches[alias]
    store.set_many({"product:1": 1, "product:2": 2}, 60)
    assert store.incr("product:1") == 2 and store.touch("product:1", None)
    assert store.get_many(["product:1", "product:2"]) == {"product:1": 2, "product:2": 2}


for name in BACKENDS:
    use(name)
with caches["other"].lock("lock:product:1", timeout=60):
    assert caches["other"].delete_pattern("product:*") == 2
