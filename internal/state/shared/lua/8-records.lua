-- Records are rows whose value the script does not read. Blocks are swept only to make room.

local function showRecord(key, row)
  reply.records = reply.records or {}
  table.insert(reply.records, { key = key, owner = row.owner, value = row.value, expires = digits(row.expires) })
end

local function recordsChanged(name)
  if name == blocks then return note('revoked', tick()) end
  call('SADD', recordTables, name)
  tick()
end

function operations.put(args)
  local record = args.record
  local old = stored(args.table, record.key)
  if (not old or old.owner ~= record.owner) and not room(args.table, record.owner, 1, args.bound) then
    if args.table ~= blocks then return end
    reply.full = nil
  end
  local row = { owner = record.owner, value = record.value, expires = now + args.lasts }
  -- Replicas tell a changed block by its expiry.
  if old and old.expires == row.expires then row.expires = row.expires + 1 end
  put(args.table, record.key, row)
  recordsChanged(args.table)
  showRecord(record.key, row)
end

function operations.delete(args)
  for _, key in ipairs(args.keys) do drop(args.table, key) end
  recordsChanged(args.table)
end

function operations.get(args)
  for _, key in ipairs(args.keys) do
    local row = (args.expired and stored or live)(args.table, key)
    if row then showRecord(key, row) end
  end
end
