# frozen_string_literal: true

# Sidekiq with a real process: jobs, retries, the dead set, scheduled jobs, the API and signals.
# The process loads this file too, for the jobs.
require "sidekiq"
require "sidekiq/api"

Redis.silence_deprecations = true
Redis.sadd_returns_boolean = false
Sidekiq.logger.level = Logger::FATAL
Sidekiq.options[:poll_interval_average] = 1

# Succeeds, or fails if it is told to.
class MailJob
  include Sidekiq::Worker

  # @param fails [Boolean]
  # @return [void]
  def perform(fails)
    sleep 0.3
    raise "on purpose" if fails
  end
end

unless Sidekiq.server?
  MailJob.perform_async(false)
  MailJob.set(queue: "tenant:42").perform_async(false)
  MailJob.perform_in(1, false)
  MailJob.set(retry: 5).perform_async(true)
  MailJob.set(retry: 0).perform_async(true)

  pid = spawn("sidekiq", "-r", File.expand_path(__FILE__), "-q", "default", "-q", "tenant:42", "-e", "production")
  until Sidekiq::Stats.new.processed >= 5 && Sidekiq::ScheduledSet.new.size.zero?
    abort "Sidekiq ended early" if Process.wait(pid, Process::WNOHANG)
    sleep 0.2
  end
  abort "the failed jobs are missing" unless Sidekiq::DeadSet.new.size == 1 && Sidekiq::Stats.new.failed >= 2
  abort "a queue is missing" unless Sidekiq::Queue.all.map(&:name) == ["default", "tenant:42"]
  Sidekiq::Stats::History.new(2).processed
  Sidekiq::Workers.new.to_a
  Sidekiq::ProcessSet.new.each(&:stop!)
  abort "Sidekiq failed" unless Process.wait2(pid).last.success?
end
