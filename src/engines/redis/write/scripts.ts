// The two scripts that this program sends. They never change, and every key that they touch is in KEYS.
import type { Arg, Command } from "../command.ts";

export type Script = { text: string; sha: string };

function script(lines: string): Script {
  // Before Redis 5 a script must ask for this, or it is run again on replicas and may not read the clock.
  const whole = `if redis.replicate_commands then redis.replicate_commands() end\n${lines}`;
  const text = whole.replace(/^\s*(--.*\n)?/gm, "");
  return { text, sha: Bun.SHA1.hash(text, "hex") };
}

/** The first call of a round trip brings the script along, so none depends on what the server has cached. */
export function callOf({ text, sha }: Script, isFirst: boolean, keys: Arg[], args: Arg[]): Command {
  const start: Command = [isFirst ? "EVAL" : "EVALSHA", isFirst ? text : sha, String(keys.length)];
  return start.concat(keys, args);
}

/**
 * Only reads. Sizes each key and dumps those that are small enough, in one round trip and with nothing in between.
 * ARGV: the largest key to dump, the most bytes in all, whether PEXPIRETIME exists, and `yes`, `no` or `ask` for LFU.
 * Gives the time and the LFU answer, then for each key its type, expiry time, size, dump and frequency.
 */
export const LOOK: Script = script(`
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
`);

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
