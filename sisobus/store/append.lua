-- Appends events and mirrors them into inbox streams. Redis never rolls a script back, so every
-- check comes before the first write.
--
-- KEYS: the lease, the log, then each inbox.
-- ARGV: the lease's holder, its lifetime in ms, the expected head's seq and commit, the number of events;
--       event, body and crc of each event;
--       for each inbox: its expected length, how many to add, how many to remove,
--       the seq and message id of each addition, the seq of each removal.

-- An inbox's length and the last seq that it ever held, or nothing if the key is no stream.
local function extent(key)
  local info = redis.pcall('XINFO', 'STREAM', key)
  if info.err then return redis.call('EXISTS', key) == 0 and 0, 0 end
  for i = 3, #info, 2 do
    if info[i] == 'last-generated-id' then return info[2], tonumber(string.match(info[i + 1], '^%d+')) end
  end
end

local holder = redis.call('GET', KEYS[1])
if holder and holder ~= ARGV[1] then return 'lease' end

local head, count = tonumber(ARGV[3]), tonumber(ARGV[5])
local last = redis.pcall('XREVRANGE', KEYS[2], '+', '-', 'COUNT', 1)[1]
if head == 0 then
  if redis.call('EXISTS', KEYS[2]) == 1 then return 'head' end
elseif not (last and last[1] == ARGV[3] .. '-0' and string.find(last[2][2], '"commit":"' .. ARGV[4] .. '"', 1, true)) then
  return 'head'
end

local at = 6 + 3 * count
for k = 3, #KEYS do
  local length, seq = extent(KEYS[k])
  if length ~= tonumber(ARGV[at]) or seq > head then return 'inbox' end
  at = at + 3 + 2 * ARGV[at + 1] + ARGV[at + 2]
end

-- Renewing the lease also makes every append a MULTI block in the append-only file, which is how
-- the repair of a torn tail tells a finished append from an unfinished one.
local call, format, args = redis.call, string.format, ARGV
call('SET', KEYS[1], args[1], 'PX', args[2])
at = 6
for seq = head + 1, head + count do
  call('XADD', KEYS[2], format('%d-0', seq), 'event', args[at], 'body', args[at + 1], 'crc', args[at + 2])
  at = at + 3
end
for k = 3, #KEYS do
  local key, adds, removes = KEYS[k], tonumber(args[at + 1]), tonumber(args[at + 2])
  at = at + 3
  for _ = 1, adds do
    call('XADD', key, args[at], 'id', args[at + 1])
    at = at + 2
  end
  for _ = 1, removes do
    call('XDEL', key, args[at])
    at = at + 1
  end
end
return 'ok'
