# An application on Sidekiq. See ../apps.ts for its commands.
require "sidekiq"
require "sidekiq/api"

Redis.silence_deprecations = true
settings = { url: "redis://127.0.0.1:#{ENV["PORT"]}" }
settings[:namespace] = ENV["PREFIX"] if ENV["PREFIX"]
Sidekiq.configure_client { |config| config.redis = settings }
Sidekiq.configure_server { |config| config.redis = settings }
LONG_ID = 9_007_199_254_740_993

class SendJob
  include Sidekiq::Worker
  sidekiq_options backtrace: true
  sidekiq_retry_in { 3600 }

  def perform(queue, n, outcome, long_id)
    redis = (Thread.current[:plain] ||= Redis.new(port: ENV["PORT"].to_i))
    redis.hincrby("runs:#{queue}", long_id == LONG_ID ? n : "rounded", 1)
    return if redis.exists?("fixed:#{queue}")
    sleep if outcome == "hang"
    raise IOError, "SMTP timeout after #{3000 + n} ms for u#{n}@example.com" if %w[smtp again].include?(outcome)
    raise KeyError, ENV["TEMPLATE_ERROR"] if outcome == "template"
  end
end

action, name, given = Sidekiq.server? ? [] : ARGV
case action
when "add"
  JSON.parse(given).each do |n, outcome|
    job = SendJob.set(queue: name, retry: outcome == "again" ? 5 : 0)
    outcome == "later" ? job.perform_in(3600, name, n, outcome, LONG_ID) : job.perform_async(name, n, outcome, LONG_ID)
  end
when "counts"
  own = ->(set) { set.count { |job| job.queue == name } }
  puts JSON.generate(counts: {
    waiting: Sidekiq::Queue.new(name).size,
    active: Sidekiq::WorkSet.new.count { |_, _, work| work["queue"] == name },
    delayed: own[Sidekiq::ScheduledSet.new],
    retry: own[Sidekiq::RetrySet.new],
    failed: own[Sidekiq::DeadSet.new]
  })
end
