-- Grants one holder's claims, by the same rules as book in slices.go.
--
-- KEYS: the set of holders, then each account's hash.
-- ARGV: the channel of recalls, holder, seq and ttl; then for each account its
--   name, its number of claims, and each claim's counter, limit, used, need,
--   want, keep and life.
-- Returns the number of holders, whether this one was known, and then for each
--   claim: held, others' used, others' held, age, recalled.
--
-- A hash's field is "counter holder", and its value the slice, in MessagePack.
local SEQ, USED, HELD, KEEP, SHORT, AT, LAPSES, UNTIL = 1, 2, 3, 4, 5, 6, 7, 8

local now, position = now_ms(), 0
local function text()
  position = position + 1
  return ARGV[position]
end
local function number() return tonumber(text()) end

local channel, holder, seq, ttl = text(), text(), number(), number()

local function read_slices(key)
  local counters, fields = {}, redis.call('HGETALL', key)
  for i = 1, #fields, 2 do
    local slice = cmsgpack.unpack(fields[i + 1])
    if now >= slice[UNTIL] then
      redis.call('HDEL', key, fields[i])
    else
      if now >= slice[LAPSES] then
        slice[USED], slice[HELD], slice[SHORT] = slice[KEEP], slice[KEEP], 0
      end
      local counter, owner = string.match(fields[i], '^(%S+) (%S+)$')
      counters[counter] = counters[counter] or {}
      counters[counter][owner] = slice
    end
  end
  return counters
end

local function grant(key, account, counters)
  local counter, limit, used, need, want, keep, life = text(), number(), number(), number(), number(), number(), number()
  local own, others_used, others_held, age, recalled, live = { 0, 0, 0 }, 0, 0, 0, 0, false
  for owner, slice in pairs(counters[counter] or {}) do
    if owner == holder then
      own = slice
    else
      others_used, others_held = others_used + slice[USED], others_held + slice[HELD]
      recalled = math.max(recalled, slice[SHORT])
      if slice[HELD] > 0 and now < slice[LAPSES] then
        live, age = true, math.max(age, now - slice[AT])
      end
    end
  end
  local held = own[HELD]
  if seq > own[SEQ] then
    held = math.max(used, math.min(want, limit - others_held))
    local short = held < need and 1 or 0
    local slice = { seq, used, held, math.min(keep, held), short, now, now + ttl, now + life }
    redis.call('HSET', key, counter .. ' ' .. holder, cmsgpack.pack(slice))
    if redis.call('PTTL', key) < life then redis.call('PEXPIRE', key, life) end
    if short == 1 and live then redis.call('PUBLISH', channel, holder .. ' ' .. counter .. ' ' .. account) end
  end
  return { held, others_used, others_held, age, recalled }
end

redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now)
local known = redis.call('ZSCORE', KEYS[1], holder) and 1 or 0
if seq > 0 then redis.call('ZADD', KEYS[1], now + ttl, holder) end

local reply = { redis.call('ZCARD', KEYS[1]), known }
for k = 2, #KEYS do
  local account, claims, counters = text(), number(), read_slices(KEYS[k])
  for _ = 1, claims do
    for _, figure in ipairs(grant(KEYS[k], account, counters)) do reply[#reply + 1] = figure end
  end
end
return reply
