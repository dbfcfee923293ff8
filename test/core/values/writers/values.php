<?php
// Prints one JSON line for each value: its name, its layers, its bytes, and what it must decode to.
error_reporting(E_ALL & ~E_DEPRECATED);
ob_start();

function emit($name, $layers, $bytes, $expected) {
    echo json_encode(['name' => $name, 'layers' => $layers, 'hex' => bin2hex($bytes), 'expected' => $expected]), "\n";
}

enum Plan: string { case Pro = 'pro'; }
class User { public $name = 'Ann'; protected $age = 30; private $role = 'admin'; public $friend; }
class Packed { function __serialize() { return ['v' => [1]]; } }
class Old implements Serializable { function serialize() { return 'own|form'; } function unserialize($data) {} }

$user = new User();
$user->friend = $user;
$shown = ['$class' => 'User', 'name' => 'Ann', 'age' => 30, 'role' => 'admin', 'friend' => ['$cycle' => 1]];
$text = 'both';
$list = [1];
$other = (object) ['a' => 1];
$cases = [
    'numbers' => [[0, -1, 300, -70000, -2 ** 40, PHP_INT_MAX, PHP_INT_MIN, 0.1, -1e300, INF, true, false, null],
                  [0, -1, 300, -70000, -2 ** 40, '9223372036854775807', '-9223372036854775808', 0.1, -1e300, 'Infinity', true, false, null]],
    'text' => [['é";}', '', "\xff", 'é";}', str_repeat('x', 70000)], ['é";}', '', ['base64' => '/w=='], 'é";}', str_repeat('x', 70000)]],
    'arrays' => [['list' => [[], [1]], 5 => 'five', 'gap' => [1 => 'a']], ['list' => [[], [1]], 5 => 'five', 'gap' => [1 => 'a']]],
    'references' => [[[], &$text, &$text, &$list, &$list, $user, $user, new Packed(), Plan::Pro, Plan::Pro, $other, $other],
                     [[], 'both', 'both', [1], [1], $shown, $shown, ['$class' => 'Packed', 'v' => [1]], 'Plan::Pro', 'Plan::Pro', $other, $other]],
    'classes' => [[new DateTime('2024-01-02 03:04:05.5 UTC'), new DateTimeImmutable('2024-01-02 03:04:05 Europe/Berlin'), new ArrayObject([1]), new Old(), $other, $other],
                  ['2024-01-02T03:04:05.500000Z', '2024-01-02T03:04:05[Europe/Berlin]', [1], ['$class' => 'Old', '$data' => 'own|form'], $other, $other]],
    'one number' => [42, 42],
    'one text' => ['hello', 'hello'],
];
foreach ($cases as $name => [$value, $expected]) {
    emit("serialize: $name", ['php'], serialize($value), $expected);
    emit("igbinary: $name", ['igbinary'], igbinary_serialize($value), $expected);
}
emit('serialised twice', ['php', 'php'], serialize(serialize(['a' => 1])), ['a' => 1]);
emit('compressed', ['zlib', 'php'], gzcompress(serialize(['a' => 1])), ['a' => 1]);

session_start(['save_path' => $argv[1], 'use_cookies' => 0, 'cache_limiter' => '']);
$_SESSION = ['user_id' => 7, 'cart' => $other, 'again' => $other];
emit('session', ['php'], session_encode(), $_SESSION);
session_destroy();
