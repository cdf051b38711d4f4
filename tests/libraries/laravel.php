<?php

// Laravel's queue, cache, tags, locks, rate limiter and sessions, on phpredis. Debian's packages provide them.

declare(strict_types=1);

require 'Illuminate/autoload.php';

use Illuminate\Bus\UniqueLock;
use Illuminate\Cache\{RateLimiter, RedisStore, Repository};
use Illuminate\Container\Container;
use Illuminate\Queue\Console\RestartCommand;
use Illuminate\Queue\RedisQueue;
use Illuminate\Redis\RedisManager;
use Illuminate\Session\{CacheBasedSessionHandler, Store};
use Symfony\Component\Console\Input\ArrayInput;
use Symfony\Component\Console\Output\NullOutput;

function check(bool $holds, string $what): void
{
    if (!$holds) {
        throw new RuntimeException("$what failed");
    }
}

final class SyncJob
{
    public string $uniqueId = '7';
}

$url = parse_url((string) getenv('REDIS_URL'));
$container = new Container();
$redis = new RedisManager($container, 'phpredis', [
    'options' => ['prefix' => 'laravel-database-'],
    'default' => ['host' => $url['host'], 'port' => $url['port'], 'password' => [$url['user'], $url['pass']]],
]);

$queue = new RedisQueue($redis, 'default', null, 60, 1);
$queue->setContainer($container);
$queue->push('Mail@send');
$queue->push('Mail@send');
$queue->push('Mail@send');
$queue->later(3600, 'Mail@send');
$queue->pop()->release(3600);
check($queue->pop() !== null && $queue->size() === 4, 'the queue');

// Laravel 10 and earlier put a colon after the prefix that they are given, and later releases do not.
$store = new class ($redis, 'laravel-cache-') extends RedisStore {
    public function setPrefix($prefix): void
    {
        $this->prefix = $prefix;
    }
};
$cache = new Repository($store);
$cache->tags(['users'])->put('user:7', 'Ann', 60);
check($cache->tags(['users'])->get('user:7') === 'Ann', 'the tagged entry');

$locks = new UniqueLock($cache);
check($locks->acquire(new SyncJob()) && !$locks->acquire(new SyncJob()), 'the unique job');

$limiter = new RateLimiter($cache);
foreach ([sha1('route'), md5('named')] as $key) {
    check($limiter->hit($key) === 1 && $limiter->tooManyAttempts($key, 1), 'the rate limit');
}

$session = new Store('session', new CacheBasedSessionHandler($cache, 120));
$session->put('user', 7);
$session->save();
check($cache->has($session->getId()), 'the session');

$restart = new RestartCommand($cache);
$restart->setLaravel($container);
check($restart->run(new ArrayInput([]), new NullOutput()) === 0, 'queue:restart');
