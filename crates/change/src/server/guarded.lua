-- Changes each key only if it is still as it was seen. It has no shebang, so it may delete when memory is full.
--
-- ARGV[1]  what to do: delete, rename, replace, expire, compare, deadlines (which only returns them), or publish
-- ARGV[2]  '1' if the server has PEXPIRETIME
-- KEYS     the keys; for rename, followed by their new names; for replace, by the keys that take their places
-- Then for each key, except for deadlines and publish:
--   how to check it: 's' a string's bytes, 'd' and a type for its DUMP, 't' and a type for the type alone,
--     'c' and a type for the length and checksum of its DUMP
--   its deadline, or -1
--   the bytes, the DUMP, or its length followed by its last eight bytes
--   for expire only: its new deadline, or -1
--
-- Returns the count of commands run, then a letter for each key: + done, c changed, g gone, e the new name exists.
--
-- Publish is step 3 of a move. KEYS are the copy, the target and the receipt, and ARGV[3] is the receipt's payload. It
-- may also return u: the copy is gone, and nothing shows that the target came from it.

local verb, has_pexpiretime = ARGV[1], ARGV[2] == '1'
local calls, redis_call = 0, redis.call

---@param command string
---@param ... string
---@return any
local function call(command, ...)
  calls = calls + 1
  return redis_call(command, ...)
end

---@return number # Unix milliseconds
local function clock()
  local time = call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

if verb == 'publish' then
  local letter = '+'
  if call('EXISTS', KEYS[1]) == 0 then
    if call('EXISTS', KEYS[3]) == 0 then
      letter = call('EXISTS', KEYS[2]) == 1 and 'u' or 'g'
    end
  elseif call('RENAMENX', KEYS[1], KEYS[2]) == 1 then
    -- The move has been made, so a receipt that fails must not make it look refused.
    redis.pcall('RESTORE', KEYS[3], '0', ARGV[3])
    calls = calls + 1
  else
    letter = 'e'
  end
  return { calls, letter }
end

local now = (verb == 'expire' or not has_pexpiretime) and clock()

---@param key string
---@return number # -1 for none, -2 for no key
local function deadline_of(key)
  if has_pexpiretime then
    return call('PEXPIRETIME', key)
  end
  -- PTTL gives the exact deadline when the clock shows the same millisecond before and after it.
  while true do
    local before, left = now, call('PTTL', key)
    if left < 0 then
      return left
    end
    now = clock()
    if now == before then
      return now + left
    end
  end
end

if verb == 'deadlines' then
  local reply = { 0 }
  for index, key in ipairs(KEYS) do
    reply[index + 1] = deadline_of(key)
  end
  reply[1] = calls
  return reply
end

local count = (verb == 'rename' or verb == 'replace') and #KEYS / 2 or #KEYS
local stride = verb == 'expire' and 4 or 3

local strings, string_count = {}, 0
for index = 1, count do
  if ARGV[3 + (index - 1) * stride] == 's' then
    string_count = string_count + 1
    strings[string_count] = KEYS[index]
  end
end
if string_count > 0 then
  strings, string_count = call('MGET', unpack(strings)), 0
end

-- The bytes of values that have passed through Lua.
local garbage = 0

---@param key string
---@param how string # 'd' or 'c'
---@param evidence string
---@return boolean
local function has_dump(key, how, evidence)
  local dump = call('DUMP', key)
  garbage = garbage + #dump
  return (how == 'c' and #dump .. dump:sub(-8) or dump) == evidence
end

local letters, doomed, doomed_count = {}, {}, 0
for index = 1, count do
  local key, at = KEYS[index], 3 + (index - 1) * stride
  local check, deadline = ARGV[at], deadline_of(key)
  local same = deadline == tonumber(ARGV[at + 1])
  if check == 's' then
    string_count = string_count + 1
    same = same and strings[string_count] == ARGV[at + 2]
    garbage = garbage + #ARGV[at + 2]
    strings[string_count], ARGV[at + 2] = false, ''
  else
    same = same and call('TYPE', key).ok == check:sub(2)
    same = same and (check:sub(1, 1) == 't' or has_dump(key, check:sub(1, 1), ARGV[at + 2]))
  end

  local letter = '+'
  if not same then
    letter = deadline == -2 and 'g' or 'c'
  elseif verb == 'delete' then
    doomed_count = doomed_count + 1
    doomed[doomed_count] = key
  elseif verb == 'rename' then
    letter = call('RENAMENX', key, KEYS[count + index]) == 1 and '+' or 'e'
  elseif verb == 'replace' then
    if call('EXISTS', KEYS[count + index]) == 1 then
      call('UNLINK', key)
      call('RENAMENX', KEYS[count + index], key)
    else
      letter = 'c'
    end
  elseif verb == 'expire' then
    local new = ARGV[at + 3]
    if new == '-1' then
      call('PERSIST', key)
    elseif tonumber(new) > now + 50 then
      call('PEXPIREAT', key, new)
    else
      -- A deadline that has passed would delete the key.
      letter = 'c'
    end
  end
  letters[index] = letter
end
if doomed_count > 0 then
  call('UNLINK', unpack(doomed))
end
-- A server collects Lua's garbage only as more scripts run, and some count it against maxmemory.
if garbage > 256 * 1024 then
  collectgarbage()
end
return { calls, table.concat(letters) }
