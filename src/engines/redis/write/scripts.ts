// The scripts that writes are made with. They never change, and every key that they touch is in KEYS.
import type { Arg, Command } from "../command.ts";
import { addCalls, type Calls, withCallsInside } from "../driver/sent.ts";

/** `eachKey` is the most that it calls for one key. */
type Script = { text: string; sha: string; eachKey: Calls };

const LOOKING = { TYPE: 1, PEXPIRETIME: 1, PTTL: 1, TIME: 1, MEMORY: 2, OBJECT: 1, DUMP: 1 };

function script(lines: string, eachKey: Calls = {}): Script {
  // Before Redis 5 a script must ask for this, or it is run again on replicas and may not read the clock.
  const whole = `if redis.replicate_commands then redis.replicate_commands() end\n${lines}`;
  const text = whole.replace(/^\s*(--.*\n)?/gm, "");
  return { text, sha: Bun.SHA1.hash(text, "hex"), eachKey };
}

/** The first call of a round trip brings the script along, so none depends on what the server has cached. */
export function callOf(
  { text, sha, eachKey }: Script,
  isFirst: boolean,
  keys: Arg[],
  args: Arg[],
  more: Calls = {},
): Command {
  const start: Command = [isFirst ? "EVAL" : "EVALSHA", isFirst ? text : sha, String(keys.length)];
  return withCallsInside(start.concat(keys, args), addCalls({ ...more }, eachKey, keys.length));
}

/**
 * Only reads. Sizes each key and dumps those that are small enough, in one round trip and with nothing in between.
 * ARGV: the largest key to dump, the most bytes in all, whether PEXPIRETIME exists, and `yes`, `no` or `ask` for LFU.
 * Gives the time and the LFU answer, then for each key its type, expiry time, size, dump and frequency.
 */
export const LOOK: Script = script(
  `
  local call, largest, room, lfu = redis.call, tonumber(ARGV[1]), tonumber(ARGV[2]), ARGV[4]
  local function clock()
    local time = call('TIME')
    return time[1] * 1000 + math.floor(time[2] / 1000)
  end
  local out, n = {clock(), ''}, 2
  for _, key in ipairs(KEYS) do
    local kind, expiry, bytes, dump, frequency = call('TYPE', key).ok, 0, 0, false, false
    if kind ~= 'none' then
      expiry = call(ARGV[3] == '1' and 'PEXPIRETIME' or 'PTTL', key)
      if expiry < 0 then expiry = 0 elseif ARGV[3] ~= '1' then expiry = expiry + clock() end
      if largest > 0 then
        bytes = call('MEMORY', 'USAGE', key, 'SAMPLES', '64')
        -- A sample can miss one huge element.
        if bytes > 1000 and kind ~= 'string' and bytes <= largest and bytes <= room then
          bytes = call('MEMORY', 'USAGE', key, 'SAMPLES', '0')
        end
        if bytes <= largest and bytes <= room then
          room = room - bytes
          if lfu == 'ask' then
            local info = redis.pcall('INFO', 'memory')
            lfu = type(info) == 'string' and string.find(info, '-lfu', 1, true) and 'yes' or 'no'
          end
          if lfu == 'yes' then frequency = redis.pcall('OBJECT', 'FREQ', key) end
          dump = redis.pcall('DUMP', key)
        end
      end
    end
    out[n + 1], out[n + 2], out[n + 3], out[n + 4], out[n + 5] = kind, math.min(expiry, 2 ^ 53 - 1), bytes, dump, frequency
    n = n + 5
  end
  out[2] = lfu
  return out
`,
  LOOKING,
);

/**
 * Runs each step whose conditions hold. ARGV[1] is JSON: a list of steps, each [conditions, commands, reads]. A
 * condition is a command with the marks that may answer it in front, or with true for any that is not empty. A number in a
 * command stands for that entry of ARGV. ARGV[2] limits how many steps run, and ARGV[3] is 1 for all or none.
 * Gives for each step its replies, or the number of the condition that failed, or 0 if it was not reached.
 */
export const WRITE: Script = script(`
  local steps, limit, isAllOrNone = cjson.decode(ARGV[1]), tonumber(ARGV[2]), ARGV[3] == '1'
  local function call(command, first)
    if ARGV[4] then
      for at = first, #command do
        if type(command[at]) == 'number' then command[at] = ARGV[command[at]] end
      end
    end
    return redis.pcall(unpack(command, first))
  end
  local function mark(reply)
    if type(reply) == 'table' then
      if reply.err then return 'error' end
      if reply.ok then return mark(reply.ok) end
      local marks = {}
      for at, item in ipairs(reply) do marks[at] = mark(item) end
      return redis.sha1hex(table.concat(marks))
    end
    if not reply then return 'nil' end
    if type(reply) == 'number' then reply = string.format('%d', reply) end
    if #reply > 40 then return redis.sha1hex(reply) end
    return string.format('%d:', #reply) .. reply
  end
  local function holds(condition)
    local wanted, reply, found = condition[1], call(condition, 2)
    if condition[2] == 'DUMP' and type(reply) == 'string' then
      found = string.format('%d#', #reply) .. string.sub(reply, -10)
    elseif condition[2] == 'XINFO' and condition[3] == 'GROUPS' and not reply.err then
      for _, group in ipairs(reply) do
        local position = mark({group[2], group[8]})
        if position == wanted or (type(wanted) == 'table' and position == wanted[1]) then return true end
      end
      return false
    else
      found = mark(reply)
    end
    if wanted == true then return found ~= 'nil' and found ~= 'error' and found ~= mark({}) end
    if type(wanted) == 'string' then return found == wanted end
    for _, one in ipairs(wanted) do
      if found == one then return true end
    end
  end
  local function unmet(step)
    for at, condition in ipairs(step[1]) do
      if not holds(condition) then return at end
    end
    return 0
  end
  local function run(step)
    local replies = {}
    for at, command in ipairs(step[2]) do
      local reply = call(command, 1)
      replies[at] = reply
      if type(reply) == 'table' and reply.err then
        -- Before Redis 7 the place in the script comes first.
        replies[at] = {err = (string.gsub(reply.err, '^.-user_script: ?%d+: %-?', ''))}
        return replies, true
      end
    end
    for _, command in ipairs(step[3] or {}) do replies[#replies + 1] = call(command, 1) end
    return replies
  end

  local out, isStopped = {}, false
  for at, step in ipairs(steps) do
    out[at] = limit > 0 and 0 or unmet(step)
    if isAllOrNone and out[at] > 0 then isStopped = true end
  end
  for at, step in ipairs(steps) do
    if isStopped then break end
    if limit > 0 then out[at] = unmet(step) end
    if out[at] == 0 then
      local replies, hasFailed = run(step)
      out[at] = replies
      isStopped = limit == 1 or (isAllOrNone and hasFailed)
      limit = limit - 1
    end
  end
  return out
`);

/** In both scripts of a sweep, ARGV[1] says whether PEXPIRETIME exists. An expiry of -2 is a key that does not. */
const EXPIRY = `
  local call, isExact = redis.call, ARGV[1] == '1'
  local function clock()
    local time = call('TIME')
    return time[1] * 1000 + math.floor(time[2] / 1000)
  end
  local function expiryOf(key)
    local expiry = call(isExact and 'PEXPIRETIME' or 'PTTL', key)
    if expiry == -1 then return 0 end
    return (isExact or expiry < 0) and expiry or expiry + clock()
  end
`;

/**
 * Only reads. ARGV[2] is as LOOK's answer about LFU, and ARGV[3] the most bytes to dump, or 0 for no dumps. Gives the
 * time, the LFU answer, JSON with each key's type, expiry time, size, dump length and frequency, and all dumps in a
 * row. A dump length of -1 marks a key that it could not save.
 */
export const SWEEP_LOOK: Script = script(
  `${EXPIRY}
  local lfu, room, facts, dumps, n = ARGV[2], tonumber(ARGV[3]), {}, {}, 0
  local isSaving = room > 0
  if isSaving and lfu == 'ask' then
    local info = redis.pcall('INFO', 'memory')
    lfu = type(info) == 'string' and string.find(info, '-lfu', 1, true) and 'yes' or 'no'
  end
  for at = 1, #KEYS do
    local key = KEYS[at]
    local kind, expiry, bytes, length, frequency = '', expiryOf(key), 0, 0, -1
    if expiry < 0 then
      kind = 'none'
    elseif expiry >= 1e14 then
      -- JSON would round it.
      length = -1
    elseif isSaving then
      bytes = call('MEMORY', 'USAGE', key)
      kind = bytes > 200 and call('TYPE', key).ok
      -- A sample can miss one huge element, but not in a key this small.
      if kind and kind ~= 'string' and bytes <= room then bytes = call('MEMORY', 'USAGE', key, 'SAMPLES', '0') end
      length = -1
      if bytes <= room then
        if lfu == 'yes' then frequency = call('OBJECT', 'FREQ', key) end
        local dump = call('DUMP', key)
        dumps[#dumps + 1], length, room = dump, #dump, room - bytes
        kind = kind or string.byte(dump) == 0 and 'string' or call('TYPE', key).ok
      end
    end
    facts[n + 1], facts[n + 2], facts[n + 3], facts[n + 4], facts[n + 5] = kind, expiry, bytes, length, frequency
    n = n + 5
  end
  return {clock(), lfu, cjson.encode(facts), table.concat(dumps)}
`,
  LOOKING,
);

/**
 * ARGV[2] is UNLINK, PEXPIRE or PERSIST. ARGV[3] is JSON with two items for each key: its expiry time as it was saved,
 * and then the checksum of its dump, or its new expiry time. Gives the places of the keys that have changed since.
 */
export const SWEEP_WRITE: Script = script(
  `${EXPIRY}
  local command, expected, changed, doomed = ARGV[2], cjson.decode(ARGV[3]), {}, {}
  for at = 1, #KEYS do
    local key, given = KEYS[at], expected[2 * at]
    local expiry = expiryOf(key)
    if expiry < 0 or math.abs(expiry - expected[2 * at - 1]) > (isExact and 0 or 20) then
      changed[#changed + 1] = at - 1
    elseif command == 'PEXPIRE' then
      call('PEXPIREAT', key, given)
    elseif command == 'PERSIST' then
      call('PERSIST', key)
    elseif string.sub(call('DUMP', key), -10) == given then
      doomed[#doomed + 1] = key
    else
      changed[#changed + 1] = at - 1
    end
  end
  if #doomed > 0 then call('UNLINK', unpack(doomed)) end
  return changed
`,
  { PEXPIRETIME: 1, PTTL: 1, TIME: 1, DUMP: 1 },
);
