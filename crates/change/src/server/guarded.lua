-- Changes each key only if it is still as it was seen. It has no shebang, so it may delete when memory is full.
--
-- ARGV[1]  what to do: delete, rename, replace, expire, compare, deadlines (which only returns them), or publish
-- ARGV[2]  '1' if the server has PEXPIRETIME
-- KEYS     the keys; for rename, followed by their new names; for replace, by the keys that take their places
-- Except for deadlines and publish, what was seen follows. Each argument costs the server time, so two are packed:
-- ARGV[3]  a letter for each key, on how to check it: s a string's bytes, t the type alone, d the type and the DUMP,
--          c the type, and the length and checksum of the DUMP
-- ARGV[4]  each key's deadline or -1, as a little-endian double
-- Then for each key:
--   except for s: its type
--   except for t: the bytes, the DUMP, or its length followed by its last eight bytes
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
    calls = calls + 1
    return redis_call('PEXPIRETIME', key)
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

local count = #ARGV[3]
local checks, deadlines = { ARGV[3]:byte(1, count) }, { struct.unpack('<' .. ('d'):rep(count), ARGV[4]) }
local BY_BYTES, BY_TYPE, BY_CHECKSUM = ('stc'):byte(1, 3)

local strings, string_count = {}, 0
for index = 1, count do
  if checks[index] == BY_BYTES then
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
---@param check integer
---@param evidence string
---@return boolean
local function has_dump(key, check, evidence)
  local dump = call('DUMP', key)
  garbage = garbage + #dump
  return (check == BY_CHECKSUM and #dump .. dump:sub(-8) or dump) == evidence
end

-- The arguments of the keys are taken in order, and `at` is the last that has been.
local letters, doomed, doomed_count, at = {}, {}, 0, 4
local keys, arguments = KEYS, ARGV
for index = 1, count do
  local key, check = keys[index], checks[index]
  local deadline = deadline_of(key)
  local same = deadline == deadlines[index]
  at = at + 1
  if check == BY_BYTES then
    string_count = string_count + 1
    same = same and strings[string_count] == arguments[at]
    garbage = garbage + #arguments[at]
    strings[string_count], arguments[at] = false, ''
  else
    same = same and call('TYPE', key).ok == arguments[at]
    if check ~= BY_TYPE then
      at = at + 1
      same = same and has_dump(key, check, arguments[at])
    end
  end
  if verb == 'expire' then
    at = at + 1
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
    local new = arguments[at]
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
