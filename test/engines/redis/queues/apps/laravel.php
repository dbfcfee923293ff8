<?php
// An application on Laravel's queue. See ../apps.ts for its commands.
foreach (['Queue', 'Redis', 'Events'] as $part) require_once "Illuminate/$part/autoload.php";

use Illuminate\Queue\{Capsule\Manager, Worker, WorkerOptions};

class Send
{
    public function fire($job, $data)
    {
        [$queue, $n, $outcome] = $data;
        $redis = new Redis();
        $redis->connect('127.0.0.1', (int) getenv('PORT'));
        $redis->hIncrBy("runs:$queue", (string) $n, 1);
        while ($outcome === 'hang' && !$redis->exists("fixed:$queue")) sleep(60);
        $job->delete();
    }
}

class Silent implements Illuminate\Contracts\Debug\ExceptionHandler
{
    public function report(Throwable $e) {}
    public function shouldReport(Throwable $e) {}
    public function render($request, Throwable $e) {}
    public function renderForConsole($output, Throwable $e) {}
}

[, $action, $name] = $argv;
$capsule = new Manager();
$app = $capsule->getContainer();
$app['events'] = new Illuminate\Events\Dispatcher($app);
$app['redis'] = new Illuminate\Redis\RedisManager($app, 'phpredis', [
    'options' => ['prefix' => getenv('PREFIX') ?: 'laravel_database_'],
    'default' => ['host' => '127.0.0.1', 'port' => (int) getenv('PORT')],
]);
$capsule->addConnection(['driver' => 'redis', 'queue' => $name, 'retry_after' => 2]);
$queue = $capsule->getConnection();

if ($action === 'work') {
    $worker = new Worker($capsule->getQueueManager(), $app['events'], new Silent(), fn () => false);
    $worker->daemon('default', $name, new WorkerOptions(timeout: 0, maxTries: 0));
}
if ($action === 'add') {
    foreach (json_decode($argv[3]) as [$n, $outcome]) {
        $data = [$name, $n, $outcome];
        $outcome === 'later' ? $queue->later(3600, 'Send', $data) : $queue->push('Send', $data);
    }
}
if ($action === 'counts') echo json_encode(['size' => $queue->size($name)]);
