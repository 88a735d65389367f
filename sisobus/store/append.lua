-- Appends events and mirrors them into inbox streams. Redis never rolls a script back, so every
-- check comes before the first write.
--
-- KEYS: the lease, the log, then each inbox.
-- ARGV: the lease's holder, its lifetime in ms, the expected head's seq and commit, the number of events;
--       event, body and crc of each event;
--       for each inbox: its expected length, how many to add, how many to remove,
--       the seq and message id of each addition, the seq of each removal.

local function stream(key)
  local kind = redis.call('TYPE', key).ok
  if kind == 'none' then return {length = 0, seq = 0} end
  if kind ~= 'stream' then return nil end
  local reply, info = redis.call('XINFO', 'STREAM', key), {}
  for i = 1, #reply, 2 do info[reply[i]] = reply[i + 1] end
  info.seq = tonumber(string.match(info['last-generated-id'], '^%d+'))
  return info
end

local holder = redis.call('GET', KEYS[1])
if holder and holder ~= ARGV[1] then return 'lease' end

local head, count = tonumber(ARGV[3]), tonumber(ARGV[5])
local log = stream(KEYS[2])
if not log or log.seq ~= head then return 'head' end
if head > 0 then
  local event = log['last-entry'] and log['last-entry'][2][2] or ''
  if not string.find(event, '"commit":"' .. ARGV[4] .. '"', 1, true) then return 'head' end
end

local at = 6 + 3 * count
for k = 3, #KEYS do
  local inbox = stream(KEYS[k])
  if not inbox or inbox.length ~= tonumber(ARGV[at]) or inbox.seq > head then return 'inbox' end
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
